"""The tag inducers, any of which can start another. Each has a folder with its `stage`.

The files here, and the folders `text`, `em` and `tagging`, are what they share. Start with
`em/baum_welch` for an EM step, `em/batches` for a pass over a large text, or `recipe` for a run.
"""
