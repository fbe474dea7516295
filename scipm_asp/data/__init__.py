"""Tables to experiments."""

from scipm_asp.data.load import TableOptions, load_inputs
from scipm_asp.data.serial import dump_dataset, parse_dataset
from scipm_asp.data.split import load_data, load_split
from scipm_asp.data.types import Dataset, Experiment, Signal

__all__ = [
    "Dataset",
    "Experiment",
    "Signal",
    "TableOptions",
    "dump_dataset",
    "load_data",
    "load_inputs",
    "load_split",
    "parse_dataset",
]
