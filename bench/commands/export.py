"""Exports or downloads models into the cache, and lists their folders."""

from argparse import ArgumentParser, Namespace

from bench import options
from bench.models.store import fetch
from bench.report import Report


def configure(parser: ArgumentParser) -> None:
    options.add_models(parser, "all")


def run(args: Namespace, report: Report) -> None:
    table = report.table("Models")
    for workload in map(fetch, args.models):
        megabytes = workload.size_bytes / 1e6
        table.rows.append({"model": workload.name, "MB": megabytes, "folder": str(workload.folder)})
