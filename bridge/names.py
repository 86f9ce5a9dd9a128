"""Turning what users type into objects: names, `file.py:Class` references and settings."""

import difflib
import hashlib
import importlib
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from v2xlab.bridge.errors import ConfigError

_MODULE = "v2xlab_user_"


class UnknownName(ConfigError):
    """Keeps its parts, for a caller that knows more valid names."""

    what: str
    name: object
    valid: list[str]


def unknown(what: str, name: object, valid: Iterable[str]) -> UnknownName:
    """The error for a mistyped name, with the nearest valid one."""
    names = sorted(set(valid))
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listed = "" if nearest and len(names) > 20 else f" Valid: {', '.join(names) or 'none'}."
    error = UnknownName(f"Unknown {what} {name!r}.{hint}{listed}")
    error.what, error.name, error.valid = what, name, names
    return error


def user_file(reference: object) -> Path | None:
    """The file of a `file.py:Name` reference; None for anything else."""
    file = reference.rpartition(":")[0] if isinstance(reference, str) else ""
    return Path(file).expanduser() if file.endswith(".py") else None


def reference(chosen: object) -> str:
    """A name, a `file.py:Name` or the object itself, for a message."""
    return chosen if isinstance(chosen, str) else getattr(chosen, "__name__", repr(chosen))


@contextmanager
def blamed(what: str, fails: str = "fails") -> Iterator[None]:
    """While trying out a user's code: any exception as one message, with the last line of theirs that it passed."""
    try:
        yield
    except ConfigError:
        raise
    except Exception as error:
        place = ""
        for frame, line in traceback.walk_tb(error.__traceback__):
            file, module = frame.f_code.co_filename, str(frame.f_globals.get("__name__"))
            library = module.startswith("v2xlab.") or file.startswith(("<", *sysconfig.get_paths().values()))
            place = place if library and not module.startswith(_MODULE) else f" at line {line} of {file}"
        raise ConfigError(f"{what} {fails}{place}: {type(error).__name__}: {error}") from error


def beside_error(file: Path, module: str) -> ConfigError:
    """For a user's `file` that imports a `module` of its own folder."""
    return ConfigError(
        f"{file} imports {module}, which lies beside it. Runs and workers get a copy of the named file alone, so move "
        "that code into it, or install it as a package."
    )


def lookup(what: str, name: str, built_in: Mapping[str, Any]) -> Any:
    """The object called `name`: a user's `file.py:Name`, or a built-in one.

    A built-in entry is the object itself, or `module:Name` to import it only when it is asked for.
    """
    if file := user_file(name):
        members = vars(_import_file(what, file))
        member = name.rpartition(":")[2]
        if member not in members:
            own = [key for key, value in members.items() if getattr(value, "__module__", "") == members["__name__"]]
            raise unknown(f"name in {file}:", member, own)
        return members[member]
    if user_file(name.lower()):
        raise ConfigError(f"The file of the {what} {name!r} must end in .py, in lower case. Rename it.")
    if name.lower().endswith(".py"):
        raise ConfigError(f"The {what} {name!r} names only a file. Add the class or function: {name}:Name.")
    if name not in built_in:
        raise unknown(what, name, built_in)
    entry = built_in[name]
    if not isinstance(entry, str):
        return entry
    module, _, member = entry.partition(":")
    return getattr(importlib.import_module(module), member)


def _import_file(what: str, file: Path) -> Any:
    try:
        source = file.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read the {what} file {file}: {error.strerror}. Check the path.") from error
    if b"\0" in source:
        raise ConfigError(f"The {what} file {file} is not UTF-8 text. Save it as UTF-8.")
    # Named by content and compiled directly, so that an edit is never hidden by a cached module or bytecode.
    name = f"{_MODULE}{hashlib.sha256(bytes(file.resolve()) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            with blamed(f"The {what} file {file}", "fails to import"):
                exec(compile(source, file, "exec"), vars(module))
        except BaseException as error:
            del sys.modules[name]
            missing = error.__cause__.name if isinstance(error.__cause__, ModuleNotFoundError) else None
            if missing and any((file.parent / f"{missing}{end}").exists() for end in (".py", "/")):
                raise beside_error(file, missing) from error
            raise
    return sys.modules[name]


class Settings(BaseModel):
    """Immutable settings, strict about typos. `parse` reports a fault in one line."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_value_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation in (int, float):
            raise ValueError("input should be a number")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate `values`; messages put `prefix` before each key, as the user writes it."""
        for key in values:
            if key not in cls.model_fields:
                raise unknown("setting", f"{prefix}{key}", (prefix + name for name in cls.model_fields))
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            if not fault["loc"]:
                raise ConfigError(cause) from None
            key = prefix + str(fault["loc"][0])
            if fault["type"] == "missing":
                raise ConfigError(f"The setting {key} is missing; give it a value.") from None
            if fault["type"] == "literal_error":
                raise unknown(key, fault["input"], fault["ctx"]["expected"].split("'")[1::2]) from None
            raise ConfigError(f"{key}={fault['input']!r} is not possible: {cause[0].lower()}{cause[1:]}.") from None
