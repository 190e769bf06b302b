"""The description of an estimator in a file of version 1. The core upgrades the rest as it reads."""

from typing import Any

_FIELDS = {
    "n_features_in_": "n_features",
    "feature_names_in_": "feature_names",
    "input_shape_": "input_shape",
    "value_range_": "value_range",
    "_value_range": "value_range",
    "_row_counts": "row_counts",
    "classes_": "classes",
    "_arrivals": "classes",
    "_flat_output": "flat_output",
    "_n_axes": "n_axes",
}


def upgrade_version_1(description: dict[str, Any], state: dict[str, Any]) -> None:
    """Version 1 holds all of an estimator's attributes, under the names that they had then."""
    attributes = description["attributes"]
    fields = {field: attributes.pop(name) for name, field in _FIELDS.items() if name in attributes}
    for _, output in attributes.pop("_sklearn_output_config", {"value": []})["value"]:
        fields["output"] = output
    if "trained_on_image_files" in state:
        fields["from_image_files"] = True
    description["fields"] = fields
    if description["class"] == "WinnerTakeAllMap":
        description["params"]["rule"] = "paper"
