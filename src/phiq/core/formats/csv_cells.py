"""CSV output that a spreadsheet will not run."""

import csv
import io


def as_text(cell: str) -> str:
    """Put a quote before a cell that looks like a formula, so that a spreadsheet shows it as text."""
    try:
        float(cell)
    except ValueError:
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return cell


def csv_cell(text: str) -> str:
    """Return the text as one cell of a CSV line, quoted if need be, and never as a formula."""
    line = io.StringIO()
    csv.writer(line).writerow([as_text(text)])
    return line.getvalue().removesuffix("\r\n")
