"""The variables of a table in memory whose columns have names."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from pyf3d import units
from pyf3d.io.readers.netcdf import notes_in
from pyf3d.io.readers.variable import Section, in_memory


def _labelled_columns(table: Any) -> dict[str, Any]:
    """Of a DataFrame, a Series, an Astropy table, an xarray array or an array of records."""
    if units.is_instance(table, "xarray", "DataArray"):
        return {str(table.dims[0]): table[table.dims[0]], str(table.name or "power"): table}
    if units.is_instance(table, "pandas", "Series"):
        table = table.to_frame(table.name or "power")
    if not units.is_instance(table, "pandas", "DataFrame"):
        return {name: table[name] for name in table.dtype.names}
    columns = {str(name): column for name, column in table.items()}
    is_counted = table.index.name is None and list(table.index) == list(range(len(table)))
    if not is_counted and (table.index.name or len(columns) == 1):
        columns = {str(table.index.name or "time"): table.index, **columns}
    return columns


def labelled_section(table: Any, title: str) -> Section:
    """Columns that are not plain numbers are left out."""
    variables = []
    attributes = getattr(table, "attrs", {})
    listed = attributes["units"] if isinstance(attributes.get("units"), Mapping) else {}
    for name, column in _labelled_columns(table).items():
        own = getattr(column, "attrs", {}).get("units")
        carried = (getattr(column, "unit", None), getattr(column.dtype, "units", None), own)
        label = next((each for each in carried if each and not isinstance(each, Mapping)), "")
        try:
            values = np.ma.filled(np.ma.asarray(getattr(column, "values", column)), np.nan)
            if values.dtype.kind in "mM":  # dates and durations would convert, with no unit
                continue
            values = np.asarray(values, float)
        except (TypeError, ValueError):
            continue
        variable = in_memory(name, values, str(listed.get(name, label)))
        variables.append(dataclasses.replace(variable, lines=np.arange(len(values))))
    return Section(title, variables, notes_in(attributes))
