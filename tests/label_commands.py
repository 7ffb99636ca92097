"""What `encode` and `decode` write, with the line that they say about it."""

import io

from aiparse_hpc.models.dep2label import to_labels, to_trees


def encode_files(files, *options):
    summary = to_labels.encode_files(files, stream := io.BytesIO(), *options)
    return stream.getvalue().decode(), summary


def decode_file(path, *options):
    summary = to_trees.decode_file(path, stream := io.BytesIO(), *options)
    return stream.getvalue(), summary
