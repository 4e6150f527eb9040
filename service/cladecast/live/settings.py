from pydantic import Field, FilePath

from cladecast.stages.assign.stage import WindowSettings


class LiveSettings(WindowSettings):
    watchlist: FilePath | None = Field(None, description="Taxa to raise alerts for: a name or taxid on each line.")
    allow_unknown: bool = Field(False, description="Go on even if the index does not know most of the references.")
