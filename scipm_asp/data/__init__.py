"""Tables to experiments."""

from scipm_asp.data.columns import TableOptions
from scipm_asp.data.load import load_inputs
from scipm_asp.data.serial import dump_dataset, parse_dataset
from scipm_asp.data.split import load_data, load_split
from scipm_asp.data.summary import describe
from scipm_asp.data.types import Dataset, Experiment, Signal

__all__ = [
    "Dataset",
    "Experiment",
    "Signal",
    "TableOptions",
    "describe",
    "dump_dataset",
    "load_data",
    "load_inputs",
    "load_split",
    "parse_dataset",
]
