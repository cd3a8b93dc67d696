"""CSV output that a spreadsheet will not run."""


def as_text(cell: str) -> str:
    """A user's words for a cell. A leading quote keeps what looks like a formula from being one."""
    try:
        float(cell)
    except ValueError:
        return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
    return cell
