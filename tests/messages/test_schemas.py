from pathlib import Path

from cladecast.messages.schemas import schema_files

SCHEMAS = Path(__file__).parents[2] / "schemas"


def test_the_schemas_are_those_of_the_models():
    stored = {path.name: path.read_text() for path in SCHEMAS.iterdir()}
    assert stored == schema_files(), "run: python -m cladecast.messages.schemas schemas"
