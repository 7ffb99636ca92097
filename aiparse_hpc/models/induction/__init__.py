"""The tag inducers, any of which can start another. Each has a folder with its `stage`.

The files here are what they share. Start with `baum_welch` for an EM step, `batches` for a pass
over a large text, or `recipe` for a run.
"""
