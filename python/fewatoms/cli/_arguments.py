"""The command line's syntax. Each command's options go to the function and module of its name."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ._output import one_line

MODELS = {
    "bidirectional": "BidirectionalClassifier",
    "deep": "DeepSparseClassifier",
    "dictionary": "DictionaryLearner",
    "map": "WinnerTakeAllMap",
}
_DATA = (
    "a CSV, TSV or Excel table; a .npy or .npz file; an MNIST, CIFAR-10 or NORB folder; or a folder of images"
)
_CHARACTERS = {"point": ".", "comma": ",", "semicolon": ";", "space": " ", "tab": "\t", "\\t": "\t"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fewatoms: error: {one_line(message)} (see {self.prog} --help)\n")


def _size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9][0-9]{0,4})(?:[xX]([1-9][0-9]{0,4}))?", text)
    if not match:
        raise argparse.ArgumentTypeError(f"expected HEIGHTxWIDTH, such as 32x48, got {text!r}")
    return int(match[1]), int(match[2] or match[1])


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.strip(), value.strip()


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError(f"expected a whole number, got {text!r}")
    return int(text)


def _axis(text: str) -> int | str | None:
    if not re.fullmatch(r"-?[0-9]{1,2}|auto|[nN]one", text):
        raise argparse.ArgumentTypeError(f"expected the number of an axis, or none, got {text!r}")
    return {"auto": "auto", "none": None}[text.lower()] if text.isalpha() else int(text)


def _character(text: str) -> str:
    character = _CHARACTERS.get(text.lower(), text)
    if len(character) != 1 or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"expected one character or its name, such as comma, got {text!r}")
    return character


def _add_table_options(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("tables", "A COLUMN is a name, or a number from 1.")
    group.add_argument("--label", metavar="COLUMN", help="the column of the classes")
    group.add_argument(
        "--ignore", metavar="COLUMN", action="append", default=[], help="not a feature; repeatable"
    )
    group.add_argument(
        "--use", metavar="COLUMN", action="append", default=[], help="a feature after all; repeatable"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook with several tables")
    group.add_argument(
        "--header", metavar="ROW", type=_count, help="the row of names, or 0; default: detected"
    )
    group.add_argument("--separator", metavar="CHARACTER", type=_character, help="or tab; default: detected")
    group.add_argument(
        "--decimal", metavar="{point,comma}", type=_character, choices=[".", ","], help="default: detected"
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252; default: detected")
    return group


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = _Parser(
        prog="fewatoms", description="Sparse coding: learn from tables and images, classify and denoise."
    )
    parser.add_argument("--version", action="version", version=f"fewatoms {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary)

    demo = command("demo", "train both networks on scikit-learn's digits, and draw what they learned")
    demo.add_argument("-o", "--output", type=Path, default="fewatoms-demo.png", help="default: %(default)s")

    train = command("train", "train a model and save it")
    train.add_argument("data", type=Path, help=f"{_DATA} with one subfolder per class")
    train.add_argument("-o", "--output", type=Path, required=True, help="the model file to write")
    train.add_argument("--model", choices=MODELS, default="bidirectional", help="default: %(default)s")
    train.add_argument(
        "--paper", metavar="NAME", help="a published configuration: mnist or norb; if deep, lars or omp"
    )
    train.add_argument(
        "--set",
        dest="settings",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an estimator's parameter, such as 'grids=[(20, 20)]' or 'coder=OMPCoder(5)'; repeatable",
    )
    train.add_argument("--finetune", type=int, metavar="EPOCHS", help="fine-tune the deep network afterwards")
    train.add_argument(
        "--size", type=_size, metavar="HxW", help="for image files; default: the commonest, up to 64"
    )
    train.add_argument(
        "--folds",
        type=_count,
        metavar="N",
        help="cross-validate a classifier, to report its recall per class; default: 5 for tables, else 0",
    )
    train.add_argument("--seed", type=int, default=0, help="default: %(default)s")

    predict = command("predict", "print a label for each sample")
    predict.add_argument("model", type=Path, help="a model file")
    predict.add_argument("data", type=Path, nargs="+", help=f"{_DATA}; or image files")
    predict.add_argument(
        "-o", "--output", type=Path, help="write a .csv or .npy file instead; .npz for sparse codes"
    )

    predict.add_argument(
        "--probabilities", action="store_true", help="add that of each class, under a header"
    )

    _add_table_options(train)
    _add_table_options(predict).add_argument(
        "--keep", metavar="COLUMN", action="append", default=[], help="copy it to the output; repeatable"
    )
    for labelled in (train, predict):
        labelled.add_argument(
            "--labels", type=Path, metavar="FILE", help="a .npy file with one label per sample"
        )

    denoise = command("denoise", "remove Gaussian noise from an image")
    denoise.add_argument("image", type=Path, help="an image or .npy file")
    denoise.add_argument("-o", "--output", type=Path, required=True, help="an image or .npy file")
    denoise.add_argument(
        "--sigma",
        type=float,
        help="the noise's standard deviation, with white as 255 in image files; default: estimated",
    )
    denoise.add_argument(
        "--channel-axis",
        type=_axis,
        default="auto",
        metavar="AXIS",
        help="of an array: the axis of its channels, such as -1, or none; default: from its shape",
    )

    for worker in (demo, train, predict, denoise):
        worker.add_argument("--threads", type=int, metavar="N", help="default: all processors")

    info = command("info", "describe a model file or, without one, this installation")
    info.add_argument("model", type=Path, nargs="?")

    for each in (parser, *commands.choices.values()):
        each.add_argument(
            "-q",
            "--quiet",
            action="store_true",
            default=argparse.SUPPRESS,
            help="nothing but errors on standard error",
        )
    return parser.parse_args(arguments, argparse.Namespace(quiet=False))
