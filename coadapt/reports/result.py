"""What every analysis returns: something that prints as tables and writes itself as a report."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from coadapt.jobs.output_folder import FolderTakenError, OutputFolder
from coadapt.reports.latex import as_latex
from coadapt.reports.output import as_text, write_report
from coadapt.reports.section import Section, Table


class Result(ABC):
    FILES: ClassVar[tuple[str, ...]] = ("report.html", "tables.tex")
    """Patterns that match all that it writes."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """What `print` shows."""

    @abstractmethod
    def report(self) -> tuple[str, list[Section]]:
        """The title and the sections of its page."""

    def __repr__(self) -> str:
        return as_text(self.tables())

    def to_latex(self) -> str:
        """Its tables, for the booktabs and graphicx packages."""
        return as_latex(self.tables())

    def write(self, folder: str | Path) -> Path:
        """Write `report.html`, with its figures, CSV data and LaTeX tables. Returns its path."""
        with OutputFolder(folder, self.FILES, self._check_folder) as reserved:
            return self.write_to(reserved)

    def _check_folder(self, folder: OutputFolder) -> bool:
        return require_no_benchmark(folder)

    def write_to(self, folder: OutputFolder) -> Path:
        folder.clear(self.FILES)
        return self._write_page(folder)

    def _write_page(self, folder: OutputFolder) -> Path:
        folder.write_bytes("tables.tex", self.to_latex().encode())
        return write_report(*self.report(), folder)


def holds_benchmark(folder: OutputFolder) -> bool:
    return any(folder.path.glob("*/training_*/training.json"))


def require_no_benchmark(folder: OutputFolder) -> bool:
    if holds_benchmark(folder):
        raise FolderTakenError(
            f"{folder.path} holds a benchmark and its report. Choose another folder."
        )
    return False
