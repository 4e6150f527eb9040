"""The options that decide a read's answer, the same for files, the stream and Python."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Method = Literal["lca", "tango", "mtr", "posterior"]
Percent = Annotated[float, Field(ge=0, le=100)]


class Settings(BaseModel):
    """Base of every group of options. The command line makes an option of each field."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class FilterSettings(Settings):
    top_percent: Percent | None = Field(
        None, description="Keep taxa that score within this percentage of the best. Default: 10; 2 for tango and mtr."
    )
    min_score: float | None = Field(None, description="Drop hits that score less.")
    max_evalue: float | None = Field(None, ge=0, description="Drop hits with a greater e-value.")
    min_identity: Percent | None = Field(None, description="Drop hits of lower percent identity.")
    min_coverage: Percent | None = Field(None, description="Drop hits that cover a lower percentage of the read.")
    max_hits: int | None = Field(
        None, ge=1, lt=2**31, description="Keep this many best taxa, and any that tie with the last."
    )
    ignore: tuple[str, ...] | None = Field(
        None,
        description="Set aside hits under this taxon (taxid or name; 'none' for no taxon) if others remain. "
        "Repeatable. Default: NCBI's unclassified sequences and other sequences.",
    )


class MethodSettings(FilterSettings):
    method: Method = Field("lca", description="How a read's hits become one taxon.")
    q: Annotated[Decimal, Field(ge=0, le=1, decimal_places=9)] | Literal["auto"] = Field(
        "auto", description="tango: from 0 (favour leaves) to 1 (the LCA), or auto."
    )
    ties: Literal["best", "lca"] = Field(
        "best", description="tango: of equal optima, take the best scoring one, or their LCA."
    )

    @property
    def window(self) -> float:
        """The score window in force, in percent."""
        if self.top_percent is not None:
            return self.top_percent
        return 2.0 if self.method in ("tango", "mtr") else 10.0
