"""Frozen, validated keyword parameters, declared as annotated class attributes."""

import functools
import inspect
import re
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Never, Self, TypeVar, dataclass_transform

import numpy as np
import pydantic
from pydantic import BeforeValidator, Field

from coadapt.core.errors import UsageError
from coadapt.core.frozen import frozen
from coadapt.core.names import unknown


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.generic) else value


def _number(value: object) -> object:
    value = _plain(value)
    if isinstance(value, bool | str | bytes):
        raise ValueError("should be a number")
    return value


# Bounded so that sums over millions of agents and rounds stay finite in float32.
_LARGEST = 10**9

Whole = Annotated[int, Field(ge=0, le=_LARGEST), BeforeValidator(_number)]
Count = Annotated[int, Field(ge=1, le=_LARGEST), BeforeValidator(_number)]
Real = Annotated[
    float, Field(ge=-_LARGEST, le=_LARGEST, allow_inf_nan=False), BeforeValidator(_number)
]
NonNegative = Annotated[Real, Field(ge=0)]
Positive = Annotated[Real, Field(ge=1 / _LARGEST)]
Probability = Annotated[Real, Field(ge=0, le=1)]
Rate = Annotated[Real, Field(gt=0, le=1)]
Flag = Annotated[bool, Field(strict=True), BeforeValidator(_plain)]
# Past five million, a share held in float32 no longer gives back the exact head count.
AgentCount = Annotated[Count, Field(le=5_000_000)]
Steps = Annotated[int, Field(ge=1, le=10**15), BeforeValidator(_number)]
MAX_ROUNDS = 10_000_000
WorldCount = Annotated[Count, Field(le=100_000)]
Rounds = Annotated[Count, Field(le=MAX_ROUNDS)]


class Declaration(NamedTuple):
    hint: Any
    default: Any
    doc: str


@dataclass_transform(kw_only_default=True, eq_default=False)
class Parameters:
    """Base class whose public annotated attributes with defaults are its keyword parameters.

    Write `size: Annotated[Count, "What it means."] = 10`. Values are checked on construction
    and cannot be assigned afterwards. Other attributes are free to hold state.
    """

    def __new__(cls, /, *positional: Any, **keywords: Any) -> Self:
        self = super().__new__(cls)
        if cls.__init__ is not Parameters.__init__:
            self.__dict__["_call"] = positional, keywords  # so that `replace` can call it again
        return self

    def __init__(self, /, *positional: Never, **values: Any) -> None:
        cls: Any = type(self)
        values |= self.__dict__.get("_overrides", {})
        owner, declared = cls.__name__, declarations(cls)
        if positional:
            raise UsageError(f"{owner} takes keywords only: {', '.join(declared)}.")
        for name in values:
            if name not in declared:
                raise unknown(f"{owner} parameter", name, declared)
        try:
            self.__dict__.update(_schema(cls).model_validate(values))
        except pydantic.ValidationError as error:
            raise _explained(error, f"{owner}.{error.errors()[0]['loc'][0]}") from None
        if getattr(cls, "_freezes_parameters", False):
            self.__dict__.update({name: frozen(vars(self)[name]) for name in declared})
        self.check()

    def check(self) -> None:
        """Raise `UsageError` if parameters that are valid alone do not fit together."""

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in declarations(type(self))}

    def replace(self, /, **changes: Any) -> Self:
        """A new instance with some parameters, or arguments of its own constructor, changed."""
        return build(type(self), settings_of(self) | changes)

    if not typing.TYPE_CHECKING:  # or type checkers would accept any attribute

        def __setattr__(self, name, value):
            _refuse_if_frozen(self, name)
            super().__setattr__(name, value)

        def __delattr__(self, name):
            _refuse_if_frozen(self, name)
            super().__delattr__(name)

        def __init_subclass__(cls):
            inherits_init = cls.__init__ is Parameters.__init__
            cls.__signature__ = _KeywordSignature() if inherits_init else None

    def __repr__(self) -> str:
        defaults = at_default(self)
        changed = {name: value for name, value in self.parameters.items() if name not in defaults}
        plain = {k: v for k, v in _constructor_arguments(self).items() if np.isscalar(v)}
        listed = ", ".join(f"{name}={value!r}" for name, value in (plain | changed).items())
        return f"{type(self).__name__}({listed})"


P = TypeVar("P", bound=Parameters)


def _refuse_if_frozen(owner: Parameters, name: str) -> None:
    if name in vars(owner) and name in declarations(type(owner)):
        raise AttributeError(
            f"{type(owner).__name__}.{name} is a parameter, and parameters are frozen. "
            f"Use .replace({name}=...), or a name with a leading underscore for state."
        )


def settings_of(instance: Parameters) -> dict[str, Any]:
    """What `build` needs to make `instance` again."""
    if "_call" not in vars(instance):
        return instance.parameters
    return {**_constructor_arguments(instance), **vars(instance).get("_overrides", {})}


def at_default(instance: Parameters) -> frozenset[str]:
    """The parameters that have their default values."""
    return frozenset(
        name
        for name, declared in declarations(type(instance)).items()
        if repr(frozen(getattr(instance, name))) == repr(frozen(declared.default))
    )


def differ_only_in(instances: Iterable[Any], *names: str) -> bool:
    """Whether all their other parameters are the same."""
    rests = ({k: v for k, v in one.parameters.items() if k not in names} for one in instances)
    first = next(rests)
    return all(rest == first for rest in rests)


def build(cls: type[P], settings: Mapping[str, Any]) -> P:
    """An instance from its parameters and, if it has a constructor of its own, that one's
    arguments. A parameter that the constructor does not offer can be set all the same."""
    if inspect.isabstract(cls):
        missing = ", ".join(sorted(getattr(cls, "__abstractmethods__", ())))
        raise UsageError(f"{cls.__name__} cannot be built: it lacks {missing}.")
    if cls.__init__ is Parameters.__init__:
        return cls(**settings)
    signature, declared = _constructor(cls), declarations(cls)
    overrides = {k: v for k, v in settings.items() if k in declared.keys() - signature.parameters}
    keywords = {k: v for k, v in settings.items() if k not in overrides}
    positional = []
    for place, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            positional += keywords.pop(name, ())
        elif (
            parameter.kind < parameter.VAR_POSITIONAL
            and name in keywords
            and len(positional) == place
        ):
            positional.append(keywords.pop(name))
    require_arguments(cls.__name__, signature, *positional, **keywords)
    instance = cls.__new__(cls, *positional, **keywords)
    instance.__dict__["_overrides"] = overrides
    cls.__init__(instance, *positional, **keywords)
    if not overrides.keys() <= vars(instance).keys():  # the constructor skipped `super().__init__`
        Parameters.__init__(instance)
    return instance


def _constructor(cls: type[Parameters]) -> inspect.Signature:
    _, *parameters = inspect.signature(cls.__init__).parameters.values()
    return inspect.Signature(parameters)


def _constructor_arguments(instance: Parameters) -> dict[str, Any]:
    if "_call" not in vars(instance):
        return {}
    signature, (positional, keywords) = _constructor(type(instance)), vars(instance)["_call"]
    return dict(signature.bind_partial(*positional).arguments | keywords)


def require_arguments(
    owner: str, signature: inspect.Signature, /, *positional: Any, **keywords: Any
) -> None:
    """Check a call of a user's constructor. Text in place of a flag or a number is refused,
    since Python would take "no" for true."""
    try:
        arguments = signature.bind(*positional, **keywords).arguments
    except TypeError as error:
        raise UsageError(f"{owner} cannot be built: {error}.") from None
    for name, value in arguments.items():
        parameter = signature.parameters[name]
        if isinstance(value, str) and (wanted := _in_place_of_text(parameter, value)):
            raise UsageError(f"Invalid {owner}.{name}: should be {wanted} (given {value!r}).")


def _in_place_of_text(parameter: inspect.Parameter, text: str) -> str | None:
    """What a parameter wants, if its annotation or its default shows that it is not this text."""
    if parameter.annotation is parameter.empty:
        if isinstance(parameter.default, bool):
            return "true or false"
        is_mistyped_number = re.fullmatch(r"[-+]?\d+(,\d+)+|[\d.]+%", text)
        return "a number" if is_mistyped_number and not isinstance(parameter.default, str) else None
    kinds = set(re.findall(r"\w+", str(parameter.annotation)))
    if kinds & {"str", "Literal", "Any"} or not kinds & {"bool", "int", "float"}:
        return None
    return "true or false" if "bool" in kinds else "a number"


class _KeywordSignature:
    """Shows the parameters to `help` and to notebooks, without slowing imports."""

    def __get__(self, instance: object, owner: type) -> inspect.Signature:
        return inspect.Signature(
            [
                inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=declared.default)
                for name, declared in declarations(owner).items()
            ]
        )


def declarations(cls: Any) -> Mapping[str, Declaration]:
    """The type, default and description of each parameter of `cls`."""
    # Kept on the class, so that they reach a worker which lacks the module that defines it.
    if "_declarations" not in vars(cls):
        cls._declarations = _read_declarations(cls)
    found: Mapping[str, Declaration] = cls._declarations
    return found


def _read_declarations(cls: type) -> Mapping[str, Declaration]:
    return {
        name: Declaration(
            hint,
            getattr(cls, name),
            " ".join(note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)),
        )
        for name, hint in typing.get_type_hints(cls, include_extras=True).items()
        if not name.startswith("_")
        and typing.get_origin(hint) is not ClassVar
        and hasattr(cls, name)
    }


@functools.cache
def _schema(cls: type) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {name: found[:2] for name, found in declarations(cls).items()}
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, protected_namespaces=())
    return pydantic.create_model(cls.__name__, __config__=config, **fields)


def checked(name: str, value: object, hint: Any) -> Any:
    """Validate one function argument as a parameter of type `hint` would be."""
    try:
        return _adapter(hint).validate_python(value)
    except pydantic.ValidationError as error:
        raise _explained(error, name) from None


@functools.lru_cache(256)
def _adapter(hint: Any) -> pydantic.TypeAdapter[Any]:
    return pydantic.TypeAdapter(hint)


def _explained(error: pydantic.ValidationError, where: str) -> UsageError:
    fault = error.errors()[0]
    reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
    given = repr(fault["input"])
    given = given if len(given) <= 200 else f"{given[:200]} ..."
    return UsageError(f"Invalid {where}: {reason.rstrip('.')} (given {given}).")
