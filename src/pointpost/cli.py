"""The command line. Slow imports wait until the arguments have been checked."""

import argparse
import atexit
import gc
import io
import json
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import pointpost
from pointpost.errors import PointpostError, unknown_name
from pointpost.script import load_models, model_place

WRITERS = {
    ".html": "to_html",
    ".htm": "to_html",
    ".nc": "save",
    ".csv": "to_csv",
    ".json": "to_json",
    ".md": "to_markdown",
    ".tex": "to_latex",
}
PAGE_SIGNATURE = b'<meta name="generator" content="pointpost">'
INTERRUPTED = 130
# More than the imports make. At Python's own pace, collections take a quarter of a demo's time.
OBJECTS_BETWEEN_COLLECTIONS = 2_000_000


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if arguments.run is not _compare:
        # Python's last collection takes a fifth of a demo's time. Only a user's script could need
        # it, to flush a file that it left open.
        atexit.register(gc.freeze)
    try:
        arguments.run(arguments)
    except KeyboardInterrupt:
        print("\npointpost: interrupted", file=sys.stderr)
        return INTERRUPTED
    except Exception as error:
        if arguments.traceback:
            raise
        message = str(error)
        if not isinstance(error, PointpostError | OSError):
            message = f"{type(error).__name__}: {message}\nAdd --traceback to see where it arose."
        print(f"pointpost: error: {message}", file=sys.stderr)
        return 1
    return 0


def _demo(arguments: argparse.Namespace) -> None:
    outputs = _outputs(arguments.output, arguments.name)
    gallery = pointpost.models.GALLERY
    name = arguments.name.replace("-", "_")
    if name not in gallery:
        raise unknown_name(name, gallery, "the gallery")
    _deliver(pointpost.compare(gallery[name](), **_options(arguments)), outputs, arguments)


def _compare(arguments: argparse.Namespace) -> None:
    places, options = [*map(model_place, arguments.scripts)], _options(arguments)
    several = len(places) > 1
    if not several and options.keys() & {"nested", "bootstrap"}:
        raise PointpostError("--nested and --bootstrap compare models. Name two scripts or more.")
    if several and "cluster" in options:
        raise PointpostError("--cluster takes one script. No criterion of a model uses clusters.")
    outputs = _outputs(arguments.output, "models" if several else places[0][0].stem)
    models = load_models(places)
    result = (
        pointpost.compare_models(models, **options)
        if several
        else pointpost.compare(*models.values(), **options)
    )
    _deliver(result, outputs, arguments)


def _report(arguments: argparse.Namespace) -> None:
    outputs = _outputs(arguments.output, arguments.results[0].stem)
    if len(arguments.results) > 1 and any(WRITERS[o.suffix.lower()] != "to_html" for o in outputs):
        raise PointpostError("Several results go on one page only: end -o with .html.")
    results = [pointpost.load(path) for path in arguments.results]
    for output in outputs:
        _write(results, output, arguments)
        print(f"Wrote {output}", file=sys.stderr)


def _gallery(arguments: argparse.Namespace) -> None:
    arguments.output.mkdir(parents=True, exist_ok=True)
    index = import_module("pointpost.reports").build_gallery(arguments.output)
    print(f"Wrote {index}", file=sys.stderr)


def _outputs(given: list[Path] | None, stem: str) -> list[Path]:
    """The files to write. A name that the user did not choose replaces only a page of ours."""
    outputs = given or [Path(f"{stem}.html")]
    for output in outputs:
        if output.suffix.lower() not in WRITERS:
            raise PointpostError(f"Cannot tell the format of {output}. Use {', '.join(WRITERS)}.")
        if output.is_dir():
            raise PointpostError(f"{output} is a folder. Give -o a file name.")
        if not given and output.exists() and PAGE_SIGNATURE not in output.read_bytes():
            raise PointpostError(f"{output} exists and is not a report. Name a file with -o.")
        output.parent.mkdir(parents=True, exist_ok=True)
    return outputs


def _write(results: list[Any], output: Path, arguments: argparse.Namespace) -> None:
    writer = WRITERS[output.suffix.lower()]
    if writer == "to_html":
        heading = {"title": arguments.title, "description": arguments.description}
        pointpost.report(*results, path=output, **heading)
    else:
        getattr(results[0], writer)(output)


def _deliver(result: Any, outputs: list[Path], arguments: argparse.Namespace) -> None:
    # Files first, so that a closed pipe does not lose the work.
    for output in outputs:
        _write([result], output, arguments)
    print(result, flush=True)
    print(f"\nWrote {', '.join(map(str, outputs))}", file=sys.stderr)


def _options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keywords of `compare` that the user gave. The rest keep their defaults."""
    own = {"run", "traceback", "output", "name", "scripts", "title", "description"}
    options = {k: v for k, v in vars(arguments).items() if k not in own and v is not None}
    options |= {k: dict(options[k]) for k in ("potentials", "initvals", "fixed") if k in options}
    # --reml with no names takes every location parameter.
    return options | ({"reml": True} if options.get("reml") == [] else {})


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"write NAME=VALUE, not {text!r}")
    return name, value


def _numbers(text: str) -> tuple[str, Any]:
    name, value = _assignment(text)
    try:
        return name, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a number or a list of them") from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pointpost", description=pointpost.__doc__)
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=purpose, description=purpose)
        sub.set_defaults(run=run)
        sub.add_argument("--traceback", action="store_true", help="show where an error arose")
        return sub

    demo = command("demo", _demo, "compare the three answers on a model of the gallery")
    demo.add_argument(
        "name",
        nargs="?",
        default="coin",
        metavar="NAME",
        help="coin (the default), eight_schools or any other model of pointpost.models",
    )
    purpose = "compare the three answers on a script's model, or compare several models"
    compare = command("compare", _compare, purpose)
    compare.add_argument(
        "scripts",
        nargs="+",
        metavar="SCRIPT.py[:NAME]",
        help="NAME is a model, or a function that returns one; not needed if there is one model",
    )
    add = compare.add_argument_group("several models").add_argument
    add("--nested", action="store_true", default=None, help="each model contains the one before")
    add("--bootstrap", type=int, metavar="N", help="data sets to simulate from each null")
    report = command("report", _report, "make a page or a table from saved results")
    report.add_argument("results", nargs="+", type=Path, metavar="RESULT.nc")
    gallery = command("gallery", _gallery, "build the pages of the gallery, with an index")
    gallery.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")

    for sub in (demo, compare, report):
        sub.add_argument(
            "-o",
            "--output",
            action="append",
            type=Path,
            metavar="FILE",
            help=f"ends in {', '.join(WRITERS)}; may be repeated (default: a page named after "
            "the input, in this folder)",
        )
        sub.add_argument("--title", metavar="TEXT", help="the page's heading")
        sub.add_argument("--description", metavar="TEXT", help="text to stand under the heading")
    _add_analysis_options(demo)
    _add_analysis_options(compare)
    demo.set_defaults(random_seed=1)
    return parser


def _add_analysis_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("analysis").add_argument
    add("--seed", "--random-seed", dest="random_seed", type=int, metavar="N", help="random seed")
    add("--draws", type=int, metavar="N", help="draws in each chain (default: 1000)")
    add("--chains", type=int, metavar="N", help="chains (default: 4)")
    add("--tune", type=int, metavar="N", help="tuning steps in each chain")
    add("--target-accept", type=float, metavar="P", help="raise it to remove divergences")
    add("--max-treedepth", type=int, metavar="N", help="the greatest depth of a NUTS tree")
    add("--ci-prob", type=float, metavar="P", help="probability of the intervals (default: 0.95)")
    add("--ci-kind", choices=["eti", "hdi"], help="kind of credible interval (default: eti)")
    add(
        "--interval",
        choices=["profile", "wald", "sandwich"],
        help="the MLE's limits (default: profile)",
    )
    add("--cluster", metavar="NAME", help="a pm.Data or Bambi column that labels clusters")
    add("--reml", nargs="*", metavar="NAME", help="REML, for these or all location parameters")
    add("--quiet", dest="progressbar", action="store_false", default=None, help="show no progress")
    for flag, kind, metavar, purpose in (
        ("--var-names", str, "NAME", "variables to report"),
        ("--latent", str, "NAME", "variables to integrate out"),
        ("--parameters", str, "NAME", "variables to maximise"),
        ("--potentials", _assignment, "NAME=ROLE", "ROLE is prior, likelihood or constraint"),
        ("--initvals", _numbers, "NAME=VALUE", "starts, such as sigma=2 or 'mu=[0,1]'"),
        ("--fixed", _numbers, "NAME=VALUE", "entries to hold, such as sigma=1 or 'b[2]=0'"),
    ):
        add(flag, type=kind, action="extend", nargs="+", metavar=metavar, help=purpose)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"pointpost {version('pointpost')}")
        parser.exit()
