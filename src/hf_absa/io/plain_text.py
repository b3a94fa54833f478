"""Read a file that has one review per line."""

from collections.abc import Iterator

from hf_absa.io.rows import InputFile, Reader, Row


class PlainTextReader(Reader[InputFile]):
    """Each non-empty line is a row with a single column, named `text` by default."""

    def __init__(self, file: InputFile, text_column: str | None) -> None:
        super().__init__(file)
        self.text_column = text_column or "text"
        self.names = [self.text_column]

    def __iter__(self) -> Iterator[Row]:
        for line_number, line in enumerate(self.source.read_lines(), 1):
            if (text := line.rstrip("\r\n")).strip():
                yield Row(line_number, {self.text_column: text}, text, len(text))
