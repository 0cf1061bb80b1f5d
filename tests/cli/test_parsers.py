"""Any text gives a value or a UsageError, and what `coadapt list` prints reads back."""

import contextlib
import functools
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BAR, BUILT_IN

import coadapt
from coadapt.cli.listing import listing
from coadapt.cli.options import Reader
from coadapt.cli.terminal import keywords
from coadapt.core.distributions import parsed
from coadapt.policies.catalogue import POLICIES
from coadapt.sweeps.study import read_study
from coadapt.training.algorithms import TRAINERS

PIECES = [
    *"()[]{},=\"'.-_ \n\\#:\0²٣",
    *[
        "0",
        "1",
        "7",
        "1e400",
        "nan",
        "inf",
        "true",
        "None",
        "1979-05-27",
        "uniform",
        "integers",
        "choice",
        "price",
        "el_farol",
        "UCB",
    ],
    "9" * 5000,
    "(" * 300,
    "[" * 2000,
]
texts = st.text(max_size=12) | st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
calls = st.builds(
    "{}({},{})".format, st.sampled_from(["uniform", "integers", "choice"]), texts, texts
)
tables = st.builds("{{{}={}}}".format, texts | calls.map(json.dumps), texts | calls.map(json.dumps))
values = texts | calls | tables
value_or_usage_error = contextlib.suppress(coadapt.UsageError)
thorough = settings(max_examples=300)


@thorough
@given(
    st.sampled_from(["capacity", "capacity_schedule", "version", "minority_game", "reward"]), values
)
def test_a_parameter_of_the_bar(key, text):
    with value_or_usage_error:
        Reader(False).world("el_farol", [f"{key}={text}"], None, None, None, None)


@thorough
@given(st.sampled_from(["price", "schedule", "size_factor"]) | texts, values)
def test_a_parameter_of_the_economy(key, text):
    with value_or_usage_error:
        Reader(False).world("uptake", [f"{key}={text}"], None, None, None, None)


@thorough
@given(st.sampled_from(["alpha", "encoder"]) | texts, values)
def test_a_parameter_of_a_policy(key, text):
    with value_or_usage_error:
        Reader(False).policy("TabularQ", [f"{key}={text}"])


@thorough
@given(values)
def test_a_distribution(text):
    with value_or_usage_error:
        parsed({text: text})


STUDY = {
    "seeds": "2",
    "seeds_per_piece": "1",
    "world.name": '"el_farol"',
    "world.capacity": "[4, 6]",
    "seats.focal": "2",
    "seats.role": '"patron"',
    "background.name": '"UCB"',
    "policy.name": '"TabularQ"',
    "policy.alpha": "0.5",
}
TOML = (
    values | values.map(json.dumps) | st.sampled_from(["[]", "{}", "[[]]", "[{}]", "[[1]]", "1.5"])
)


@thorough
@given(st.sampled_from([*STUDY, "world", "policy", "seats", "train"]), TOML)
def test_a_study(key, text):
    lines = {k: v for k, v in STUDY.items() if not k.startswith(f"{key}.")} | {key: text}
    with tempfile.TemporaryDirectory() as folder, value_or_usage_error:
        path = Path(folder, "study.toml")
        path.write_text("\n".join(f"{k} = {v}" for k, v in lines.items()), "utf-8", "replace")
        read_study(path)


@functools.cache
def saved(algorithm):
    with tempfile.TemporaryDirectory() as folder:
        coadapt.save_policy(coadapt.train(BAR, algorithm, steps=200).policy, folder)
        return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=600)
@given(st.sampled_from(["TabularQ", "IPPO"]), st.data(), JSON)
def test_the_manifest_of_a_policy(algorithm, data, value):
    files = saved(algorithm)
    holder = manifest = json.loads(files["policy.json"])
    while True:
        key = data.draw(
            st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder)))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = value
    with tempfile.TemporaryDirectory() as folder, value_or_usage_error:
        for name, content in (files | {"policy.json": json.dumps(manifest).encode()}).items():
            Path(folder, name).write_bytes(content)
        coadapt.simulate(BAR.replace(max_cycles=1), coadapt.load_policy(folder))


@pytest.mark.parametrize("name", [*BUILT_IN, *POLICIES, *TRAINERS])
def test_every_default_that_is_listed_reads_back(name):
    (table,) = listing(name)
    pairs, reader = [f"{key}={text}" for key, text, _ in table.cells.values], Reader(False)
    if name in BUILT_IN:
        made, _ = reader.world(name, pairs, None, None, None, None)
    else:
        made = (
            reader.policy(name, pairs)
            if name in POLICIES
            else reader.trainer(name, pairs, None, None)[0]
        )
    assert type(made)().parameters == made.parameters


def test_a_tuple_may_be_written_as_python_writes_it():
    assert keywords(["hidden=(64,64)", "rate=0,5"]) == {"hidden": (64, 64), "rate": "0,5"}
