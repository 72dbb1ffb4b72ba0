"""Routes each block's messages by format tag, and converts each format in its own step."""

import re
from functools import partial

import apache_beam as beam

from threadshift.formats import FORMATS
from threadshift.steps.block import Block
from threadshift.steps.convert import convert_format
from threadshift.steps.options import OutputOptions
from threadshift.steps.route import route
from transforms.step import Step, of_type


class RouteByFormat(Step[OutputOptions]):
    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        return of_type(Block, blocks | "Route" >> beam.Map(partial(route, options=self.options.conversion)))


class ConvertFormat(beam.DoFn):
    def __init__(self, tag: str, options: OutputOptions) -> None:
        self._tag, self._options = tag, options

    def process(self, block: Block) -> list[Block]:
        return [convert_format(block, self._tag, self._options)]


class ConvertFormats(Step[OutputOptions]):
    """A chain, since a branch for each format would part a block's rows and lose their order."""

    def expand(self, blocks: beam.PCollection) -> beam.PCollection:
        for tag in FORMATS:
            label = "Convert" + "".join(word.capitalize() for word in re.split(r"\W", tag))
            blocks = of_type(Block, blocks | label >> beam.ParDo(ConvertFormat(tag, self.options)))
        return blocks
