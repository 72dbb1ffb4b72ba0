"""What the job's steps share."""

import apache_beam as beam

import transforms.coders  # noqa: F401


class Step[T](beam.PTransform):
    """A transform that takes one value, which says all that it is to do."""

    def __init__(self, options: T) -> None:
        super().__init__()
        self.options = options


def of_type(kind: type, elements: beam.PCollection) -> beam.PCollection:
    """Beam infers no types when its checks are off, and would not use our coder."""
    elements.element_type = kind
    return elements
