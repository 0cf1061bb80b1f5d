"""The equations of the technology-uptake economy, and the compiled round that applies them.

The equations are this project's reconstruction. Each is one small function in the first section,
and nothing else depends on their form.

Head counts are held as floats, which are exact at any size allowed and cannot overflow.
"""

from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.typing import NDArray

from coadapt.core.arrays import Actions, Features, Floats, Indices
from coadapt.core.compiled import inlined, kernel
from coadapt.core.observation import Feature
from coadapt.core.world import Record

Agents = NDArray[np.void]


class Constants(NamedTuple):
    """The world's parameters of the same names, in a form that a kernel can take."""

    n_manufacturers: float
    n_engineers: float
    price: float
    wage: float
    markup: float
    manual_cost: float
    licence_fee: float
    subsidy: float
    fixed_cost: float
    output: float
    software_yield: float
    consultants: float
    integrators: float
    integrator_exponent: float
    integration_cost: float
    integration_spread: float
    network_exponent: float
    network_dilution: float
    maturity_rate: float
    maintainers: float
    developers: float
    experience_exponent: float
    irreversible: float
    money_unit: float
    announced_fee: float


_N_CONSTANTS = len(Constants._fields)

# The equations

_USUAL_MANUFACTURERS = 200  # in an economy of this size, dilution changes nothing


def productivity_at(quantiles: Floats, shape: float, largest: float) -> Floats:
    """The quantile function of a Pareto distribution that is cut to [1, largest]."""
    tail = np.maximum(1 - quantiles * (1 - largest**-shape), np.finfo(float).tiny)
    productivity: Floats = np.minimum(tail ** (-1 / shape), largest)
    return productivity


@inlined
def revenue(c: Constants, productivity: float, with_software: bool) -> float:
    return c.price * c.output * productivity * (c.software_yield if with_software else 1.0)


@inlined
def consultants_needed(c: Constants, productivity: float) -> float:
    return float(np.ceil(c.consultants * productivity))


@inlined
def integrators_needed(c: Constants, productivity: float) -> float:
    return float(np.ceil(c.integrators * productivity**c.integrator_exponent))


@inlined
def developers_needed(c: Constants, experience: float) -> float:
    return float(np.ceil(c.developers / (1 + experience) ** c.experience_exponent))


@inlined
def consulting_bill(c: Constants, consultants: float) -> float:
    return consultants * c.wage * (1 + c.markup)


@inlined
def manual_work(c: Constants, productivity: float) -> float:
    """The cost of the work that software automates. It is a real cost, and nobody's income."""
    return c.manual_cost * productivity


@inlined
def network_discount(c: Constants, network: float) -> float:
    """The part of the integration cost that is left to pay, from 1 down toward 0."""
    reach = network * (_USUAL_MANUFACTURERS / c.n_manufacturers) ** c.network_dilution
    return float((1 + reach) ** -c.network_exponent)


@inlined
def integration_cost(c: Constants, discount: float, uniform: float) -> float:
    return c.integration_cost * discount * (1 + c.integration_spread * (2 * uniform - 1))


@inlined
def matured(c: Constants, maturity: float) -> float:
    return maturity + c.maturity_rate * (1 - maturity)


# What the economy keeps, shows and reports

NOBODY = -1

MANUFACTURER = np.dtype(
    [
        ("productivity", float),
        ("consultants", float),  # needed, as are the integrators
        ("integrators", float),
        ("staff", float),
        ("maturity", float),
        ("integration_cost", float),  # of the coming round
        ("supplier", int),  # the firm that it last bought from, or NOBODY if it failed
    ]
)
FIRM = np.dtype(
    [
        ("experience", float),
        ("developers", float),  # needed in a round of entry
        ("staff", float),
        ("sales", float),
        ("new_experience", float),
        ("chose_software", bool),
        ("is_vendor", bool),
    ],
    align=True,
)

SHARED = tuple(map(Feature, ["user_share", "vendor_share", "ready_share", "idle_share", "network"]))
_SEEN_USERS, _SEEN_VENDORS, _SEEN_READY, _SEEN_IDLE, _SEEN_NETWORK = range(len(SHARED))

OWN = (
    Feature("is_firm"),
    Feature("last_action"),
    Feature("last_reward", low=-1),
    Feature("failed"),
    Feature("productivity"),
    Feature("profit_gain", low=-1),
    Feature("cost_saving", low=-1),
    Feature("can_staff"),
    Feature("entry_cost"),
)
_IS_FIRM, _ACTION, _REWARD, _FAILED, _PRODUCTIVITY, _GAIN, _SAVING, _CAN_STAFF, _ENTRY_COST = range(
    len(OWN)
)

RECORDS = {
    "user_share": Record("Share of manufacturers producing with software"),
    "vendor_share": Record("Share of firms offering software"),
    "failure_share": Record("Share of manufacturers that could not produce"),
    "manufacturer_profit": Record("Mean profit of manufacturers"),
    "firm_profit": Record("Mean profit of firms"),
    "welfare": Record("Profits and wages, less subsidies, per agent"),
    "network": Record("Total maturity of software users", is_total=True),
    "engineers_consulting": Record("Consultants", int, is_total=True),
    "engineers_development": Record("Software developers", int, is_total=True),
    "engineers_maintenance": Record("Software maintainers", int, is_total=True),
    "engineers_integration": Record("Systems integrators", int, is_total=True),
    "engineers_idle": Record("Idle engineers", int, is_total=True),
    "subsidy_cost": Record("Total of the subsidies paid, less taxes", is_total=True),
}
_USERS, _VENDORS, _FAILURES, _MANUFACTURER_PROFIT, _FIRM_PROFIT, _WELFARE, _NETWORK = range(7)
_CONSULTING, _DEVELOPMENT, _MAINTENANCE, _INTEGRATION, _IDLE, _SUBSIDIES = range(7, len(RECORDS))
_N_SHARED, _N_OWN, _N_RECORDS = len(SHARED), len(OWN), len(RECORDS)


def draws_per_round(n_manufacturers: int) -> int:
    """Each manufacturer's next integration cost, then its supplier, then the two queues' heads."""
    return 2 * n_manufacturers + 2


# The round. Shapes: W worlds, M manufacturers, F firms, N = M + F agents. Each world has a row
# of constants.


@kernel
def open_economy(
    constants: Floats, manufacturers: Agents, firms: Agents, idle: Floats
) -> tuple[Floats, Floats]:
    """Complete agents that have only their productivity or staff.

    Returns the profits and records of the round that they remember: one of consultancy, in which
    all produced and all staff were hired out.
    """
    n_worlds, m = manufacturers.shape
    n = m + firms.shape[1]
    profits, records = np.empty((n_worlds, n)), np.zeros((n_worlds, _N_RECORDS))
    for w in range(n_worlds):
        c = _named(constants[w])
        for i in range(m):
            maker = manufacturers[w, i]
            maker["consultants"] = consultants_needed(c, maker["productivity"])
            maker["integrators"] = integrators_needed(c, maker["productivity"])
            cost = consulting_bill(c, maker["consultants"]) + manual_work(c, maker["productivity"])
            profits[w, i] = revenue(c, maker["productivity"], False) - cost - c.fixed_cost
        for j in range(n - m):
            firm = firms[w, j]
            firm["developers"] = developers_needed(c, 0.0)
            profits[w, m + j] = consulting_bill(c, firm["staff"]) - c.wage * firm["staff"]
        records[w, _IDLE] = idle[w]
    return profits, records


@kernel
def observe_rows(
    rows: Indices,
    constants: Floats,
    manufacturers: Agents,
    firms: Agents,
    draws: Floats,
    actions: Actions,
    profits: Floats,
    records: Floats,
    shared: Features,
    own: Features,
) -> None:
    """Fill in what the agents of some worlds see. `profits` and `records` hold only those."""
    for i, w in enumerate(rows):
        c, makers, chosen = _named(constants[w]), manufacturers[w], actions[w]
        _observe(c, makers, firms[w], chosen, profits[i], records[i], draws[w], shared[w], own[w])


@kernel
def play_round(
    constants: Floats,
    manufacturers: Agents,
    firms: Agents,
    idle: Floats,
    draws: Floats,
    requested: Actions,
) -> tuple[Actions, Features, Features, Floats, Floats]:
    """Advance the agents and `idle` (W,) in place.

    Returns the actions that took effect, the shared and own features, the profits and the records.
    """
    n_worlds, n = requested.shape
    m = manufacturers.shape[1]
    actions, profits = np.empty((n_worlds, n), np.int64), np.empty((n_worlds, n))
    shared = np.empty((n_worlds, _N_SHARED), np.float32)
    own = np.empty((n_worlds, n, _N_OWN), np.float32)
    records = np.zeros((n_worlds, _N_RECORDS))
    market = np.empty((2, n - m), np.int64)
    for w in range(n_worlds):
        c = _named(constants[w])
        makers, sellers, chosen, record = manufacturers[w], firms[w], actions[w], records[w]
        leavers = _choose(c, makers, requested[w], chosen)
        pool = _staff_firms(c, sellers, chosen[m:], idle[w], draws[w, -1], record)
        pool = _produce(c, makers, sellers, chosen, pool, draws[w, m:], market, profits[w], record)
        idle[w] = record[_IDLE] = pool + leavers
        _close_books(c, sellers, profits[w, m:], record)
        _observe(c, makers, sellers, chosen, profits[w], record, draws[w], shared[w], own[w])
    return actions, shared, own, profits, records


@inlined
def _named(constants: Floats) -> Constants:
    """Kernels take an array, since passing a named tuple takes longer than a small round."""
    return Constants(*to_fixed_tuple(constants, _N_CONSTANTS))  # type: ignore[call-arg]


@inlined
def _choose(c: Constants, manufacturers: Agents, requested: Actions, actions: Actions) -> float:
    """Fill in the actions that take effect. Return the integrators that they put out of work."""
    for i in range(len(requested)):
        actions[i] = requested[i]
    leavers = 0.0
    for i in range(len(manufacturers)):
        maker = manufacturers[i]
        if c.irreversible and maker["maturity"] > 0:
            actions[i] = 1
        leavers += maker["staff"] * (1 - actions[i])
        maker["staff"] *= actions[i]
        maker["maturity"] *= actions[i]
    return leavers


@inlined
def _staff_firms(
    c: Constants, firms: Agents, actions: Actions, pool: float, draw: float, record: Floats
) -> float:
    """End last round's contracts and staff the software firms. Return the engineers left."""
    vendors = 0
    for j in range(len(firms)):
        firm = firms[j]
        firm["chose_software"] = actions[j] != 0
        firm["is_vendor"] &= firm["chose_software"]
        kept = c.maintainers * firm["is_vendor"]
        pool += firm["staff"] - kept
        firm["staff"] = kept
        vendors += firm["is_vendor"]

    head, developing = int(draw * len(firms)), 0.0
    for place in range(len(firms)):
        firm = firms[_queued(head, place, len(firms))]
        needed = c.maintainers + firm["developers"]
        if firm["chose_software"] != firm["is_vendor"] and needed <= pool:
            firm["is_vendor"], firm["staff"] = True, needed
            pool -= needed
            developing += firm["developers"]
            vendors += 1
    record[_VENDORS] = vendors / len(firms)
    record[_DEVELOPMENT], record[_MAINTENANCE] = developing, vendors * c.maintainers
    return pool


@inlined
def _produce(
    c: Constants,
    manufacturers: Agents,
    firms: Agents,
    actions: Actions,
    pool: float,
    draws: Floats,
    market: NDArray[np.int64],
    profits: Floats,
    record: Floats,
) -> float:
    """Let each manufacturer in turn hire, buy and produce. Return the engineers left."""
    n_consultancies = n_vendors = 0
    for j in range(len(firms)):
        market[0, n_consultancies] = market[1, n_vendors] = j
        n_consultancies += not firms[j]["chose_software"]
        n_vendors += firms[j]["is_vendor"]

    m = len(manufacturers)
    head, users, failures = int(draws[m] * m), 0, 0
    total = network = consulting = integrating = 0.0
    for place in range(m):
        i = _queued(head, place, m)
        maker = manufacturers[i]
        supplier, profit = NOBODY, -c.fixed_cost
        if actions[i]:
            if maker["staff"] == 0 and maker["integrators"] <= pool:
                maker["staff"] = maker["integrators"]
                pool -= maker["staff"]
            integrating += maker["staff"]
            profit -= c.wage * maker["staff"] + maker["integration_cost"]
            if maker["staff"] > 0 and n_vendors > 0:
                supplier = market[1, int(draws[i] * n_vendors)]
                firms[supplier]["sales"] += c.licence_fee
                profit += revenue(c, maker["productivity"], True) - c.licence_fee + c.subsidy
                maker["maturity"] = matured(c, maker["maturity"])
                network += maker["maturity"]
                users += 1
        elif maker["consultants"] <= pool and n_consultancies > 0:
            supplier = market[0, int(draws[i] * n_consultancies)]
            firm, bill = firms[supplier], consulting_bill(c, maker["consultants"])
            pool -= maker["consultants"]
            consulting += maker["consultants"]
            firm["staff"] += maker["consultants"]
            firm["sales"] += bill
            firm["new_experience"] += maker["productivity"]
            cost = bill + manual_work(c, maker["productivity"])
            profit += revenue(c, maker["productivity"], False) - cost
        maker["supplier"], profits[i] = supplier, profit
        failures += supplier == NOBODY
        total += profit
    record[_USERS], record[_FAILURES], record[_NETWORK] = users / m, failures / m, network
    record[_MANUFACTURER_PROFIT], record[_SUBSIDIES] = total / m, users * c.subsidy
    record[_CONSULTING], record[_INTEGRATION] = consulting, integrating
    return pool


@inlined
def _close_books(c: Constants, firms: Agents, profits: Floats, record: Floats) -> None:
    """Work out the firms' profits and what they have learned, and the welfare."""
    total = 0.0
    for j in range(len(firms)):
        firm = firms[j]
        profits[j] = firm["sales"] - c.wage * firm["staff"]
        total += profits[j]
        firm["experience"] += firm["new_experience"]
        # The need only falls, and never below one, so most rounds are spared the power.
        if firm["developers"] > 1 and firm["new_experience"] > 0:
            firm["developers"] = developers_needed(c, firm["experience"])
        firm["sales"] = firm["new_experience"] = 0.0
    record[_FIRM_PROFIT] = total / len(firms)
    total += c.n_manufacturers * record[_MANUFACTURER_PROFIT]
    wages = c.wage * (c.n_engineers - record[_IDLE])
    record[_WELFARE] = (total + wages - record[_SUBSIDIES]) / (c.n_manufacturers + len(firms))


@inlined
def _observe(
    c: Constants,
    manufacturers: Agents,
    firms: Agents,
    actions: Actions,
    profits: Floats,
    record: Floats,
    draws: Floats,
    shared: Features,
    own: Features,
) -> None:
    """Draw the coming round's integration costs, and fill in what the agents see."""
    m, idle, ready = len(manufacturers), record[_IDLE], 0
    discount = network_discount(c, record[_NETWORK])
    for i in range(m):
        maker = manufacturers[i]
        productivity = maker["productivity"]
        maker["integration_cost"] = integration_cost(c, discount, draws[i])
        software_cost = c.wage * maker["integrators"] + c.licence_fee + maker["integration_cost"]
        consultancy_cost = consulting_bill(c, maker["consultants"]) + manual_work(c, productivity)
        saving = consultancy_cost - software_cost + c.subsidy
        gain = saving + revenue(c, productivity, True) - revenue(c, productivity, False)
        ready += gain > 0
        own[i, _IS_FIRM] = own[i, _ENTRY_COST] = 0
        own[i, _ACTION] = actions[i]
        own[i, _REWARD] = _squashed(c, profits[i])
        own[i, _FAILED] = maker["supplier"] == NOBODY
        own[i, _PRODUCTIVITY] = 1 - 1 / productivity
        own[i, _GAIN] = _squashed(c, gain)
        own[i, _SAVING] = _squashed(c, saving)
        own[i, _CAN_STAFF] = maker["integrators"] <= maker["staff"] + idle
    for j in range(len(firms)):
        firm, i = firms[j], m + j
        entry_staff = c.maintainers + firm["developers"]
        own[i, _IS_FIRM] = 1
        own[i, _ACTION] = actions[i]
        own[i, _REWARD] = _squashed(c, profits[i])
        own[i, _FAILED] = firm["chose_software"] != firm["is_vendor"]
        own[i, _PRODUCTIVITY] = own[i, _SAVING] = 0
        own[i, _GAIN] = _squashed(c, c.licence_fee - c.announced_fee)
        own[i, _CAN_STAFF] = firm["is_vendor"] | (entry_staff <= firm["staff"] + idle)
        own[i, _ENTRY_COST] = _squashed(c, c.wage * entry_staff)
    shared[_SEEN_USERS], shared[_SEEN_VENDORS] = record[_USERS], record[_VENDORS]
    shared[_SEEN_READY] = ready / m
    shared[_SEEN_IDLE] = idle / max(c.n_engineers, 1)
    shared[_SEEN_NETWORK] = 1 - discount


@inlined
def _queued(head: int, place: int, length: int) -> int:
    """Who stands at `place` in a queue that goes round the seats from `head`."""
    return head + place - (length if head + place >= length else 0)


@inlined
def _squashed(c: Constants, money: float) -> float:
    """Any sum within [-1, 1]. Unlike clipping it can be undone, so large sums still compare."""
    return money / (c.money_unit + abs(money))
