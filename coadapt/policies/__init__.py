"""The papers' agents, rules and learners. Exporting a policy here puts it on the command line."""

from coadapt.policies.el_farol.evolutionary_programme import EvolutionaryProgramme
from coadapt.policies.el_farol.genetic_ar import GeneticAR
from coadapt.policies.el_farol.minority import MinorityStrategies
from coadapt.policies.el_farol.predictor_pool import PredictorPool
from coadapt.policies.el_farol.rota import Rota
from coadapt.policies.el_farol.signal_plans import SignalPlans
from coadapt.policies.open_loop import Switch, Timetable
from coadapt.policies.planner import FeedbackRule, NoIntervention, PlannerTimetable
from coadapt.policies.rules.hybrid import Hybrid
from coadapt.policies.rules.mixed_equilibrium import MixedEquilibrium
from coadapt.policies.rules.online_forecaster import OnlineForecaster
from coadapt.policies.rules.quietest_night import QuietestNight
from coadapt.policies.rules.regret_matching import RegretMatching
from coadapt.policies.rules.threshold import Threshold
from coadapt.policies.rules.win_stay_lose_shift import WinStayLoseShift
from coadapt.policies.simple import CoinFlip, Fixed
from coadapt.policies.tabular.bell import Bell
from coadapt.policies.tabular.epsilon_greedy import EpsilonGreedy
from coadapt.policies.tabular.exp3 import EXP3
from coadapt.policies.tabular.gradient_bandit import GradientBandit
from coadapt.policies.tabular.roth_erev import RothErev
from coadapt.policies.tabular.stateless_q import StatelessQ
from coadapt.policies.tabular.tabular_q import TabularQ
from coadapt.policies.tabular.thompson import Thompson
from coadapt.policies.tabular.ucb import UCB
from coadapt.policies.uptake.process_oriented import ProcessOriented

__all__ = [
    "EXP3",
    "UCB",
    "Bell",
    "CoinFlip",
    "EpsilonGreedy",
    "EvolutionaryProgramme",
    "FeedbackRule",
    "Fixed",
    "GeneticAR",
    "GradientBandit",
    "Hybrid",
    "MinorityStrategies",
    "MixedEquilibrium",
    "NoIntervention",
    "OnlineForecaster",
    "PlannerTimetable",
    "PredictorPool",
    "ProcessOriented",
    "QuietestNight",
    "RegretMatching",
    "Rota",
    "RothErev",
    "SignalPlans",
    "StatelessQ",
    "Switch",
    "TabularQ",
    "Thompson",
    "Threshold",
    "Timetable",
    "WinStayLoseShift",
]
