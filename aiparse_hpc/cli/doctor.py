import json
import textwrap
import time

import click

from aiparse_hpc.cli import options
from aiparse_hpc.errors import InputError


@click.command()
@click.argument("arguments", nargs=-1, metavar="[RUN.yaml] [KEY.PATH=VALUE]...")
@click.option("--compile/--no-compile", "compiles", default=True, help="Compile the kernels.")
@options.as_json
def command(arguments: tuple[str, ...], compiles: bool, as_json: bool) -> int:
    """Check MPI, BLAS and the cache, download a run's encoder, and compile the kernels.

    Without a run file, or `model=NAME`, it compiles every model's default recipe. Kernels are
    kept per kind of CPU, so run it on the kind of node that will train. The exit status is 1 if
    it finds a problem.
    """
    from aiparse_hpc.cluster.doctor import Finding, examine
    from aiparse_hpc.cluster.warming import compile_kernels, download_encoder, settings_to_compile

    runs = settings_to_compile(*options.split_run(arguments)) if compiles or arguments else []
    findings = []

    def report(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            click.echo(f"{finding.subject:<18} {finding.found}")
            label = "problem: " if finding.fault else "note: "
            for paragraph in (label + finding.advice).splitlines() if finding.advice else ():
                click.echo(textwrap.indent(textwrap.fill(paragraph, 80), " " * 19))

    for finding in examine():
        report(finding)
    for settings in runs:
        try:
            if folder := download_encoder(settings):
                report(Finding("encoder", f"ready in {folder}"))
            if not compiles:
                continue
            began = time.monotonic()
            compile_kernels(settings)
        except InputError as error:  # A missing extra matters only to a run that was named.
            report(Finding(settings.model, "cannot train", str(error), fault=bool(arguments)))
        else:
            report(Finding(settings.model, f"kernels ready after {time.monotonic() - began:.1f} s"))
    if as_json:
        click.echo(json.dumps([vars(finding) for finding in findings], indent=1))
    return int(any(finding.fault for finding in findings))
