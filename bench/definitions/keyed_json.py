"""IREE's keyed JSON: each entity stands once under "TYPE:ID", and others refer to it by its id."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.definitions.configs import ImportedModel, ModuleConfig, RunConfig
from bench.definitions.entities import (
    CompileConfig,
    Device,
    ExecutionConfig,
    ImportConfig,
    InputData,
    Model,
    Preset,
)
from bench.definitions.suite import Part, Suite
from bench.definitions.targets import Architecture
from bench.definitions.toml_files import read_text, resolve_architecture
from bench.records import Decoder, Place, encode, unknown

TYPE_KEYS: dict[type, str] = {
    Model: "models",
    ImportConfig: "iree_import_configs",
    CompileConfig: "iree_compile_configs",
    ExecutionConfig: "iree_module_execution_configs",
    Device: "device_specs",
    InputData: "model_input_data",
    Preset: "tensmith_presets",
    ImportedModel: "iree_imported_models",
    ModuleConfig: "iree_module_generation_configs",
    RunConfig: "iree_e2e_model_run_configs",
}


def _id_of(entity: Any) -> str:
    return str(entity.id if isinstance(entity, Part) else entity.composite_id)


def to_json(suite: Suite) -> str:
    """The roots are the runs or, if there are none, the modules."""
    objects: dict[str, Any] = {}

    def refer(value: object) -> str | None:
        if type(value) not in TYPE_KEYS:
            return value.member if isinstance(value, Architecture) else None
        key = f"{TYPE_KEYS[type(value)]}:{_id_of(value)}"
        if key not in objects:
            objects[key] = encode(value, refer)
        return _id_of(value)

    _, modules, runs = (list(map(refer, each)) for each in (suite.parts, suite.modules, suite.runs))
    return json.dumps({"root_obj": runs or modules, "keyed_obj_map": objects}, indent=1) + "\n"


def read_json(path: Path) -> Suite:
    """Takes every entity in the file, with the ids, names and flags that it has there."""
    file = Place(str(path))
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        file.fail(f"this is not JSON: {error}")
    objects = document.get("keyed_obj_map") if isinstance(document, dict) else None
    if not isinstance(objects, dict):
        file.at("keyed_obj_map").fail("expected the table that `tensmith-suite export` writes")
    kinds = {key: kind for kind, key in TYPE_KEYS.items()}
    entities: dict[str, Any] = {}

    # No type of entity leads back to itself, so a cycle shows as a reference to the wrong type.
    def resolve(kind: Any, value: object, place: Place) -> Any:
        if kind not in TYPE_KEYS or not place.field:
            return resolve_architecture(kind, value, place)
        key = f"{TYPE_KEYS[kind]}:{value}"
        if key not in objects:
            place.fail(f"the file has no {key!r:.120}")
        return entity(key)

    def entity(key: str) -> Any:
        if key not in entities:
            type_key, _, identity = key.partition(":")
            place = replace(file, entry=key)
            if type_key not in kinds:
                place.fail(unknown("type key", type_key, kinds))
            # Other versions of IREE have other fields.
            entities[key] = Decoder(resolve, is_strict=False)(kinds[type_key], objects[key], place)
            if _id_of(entities[key]) != identity:
                place.fail(f"its id is {_id_of(entities[key])}, which is not the one in its key")
        return entities[key]

    found = list(map(entity, objects))
    return Suite(
        [each for each in found if isinstance(each, Part)],
        [each for each in found if isinstance(each, ModuleConfig)],
        [each for each in found if isinstance(each, RunConfig)],
    )
