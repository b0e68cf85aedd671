"""The jobs that draw conclusions from the tables: verdicts, comparisons and the report."""

from probegrid.workflow.concluding import plan_conclusions
from probegrid.workflow.plan import Plan
from probegrid.workflow.results import Results


def plan_report(plan: Plan, results: list[Results]) -> None:
    for own in results:
        plan_conclusions(plan, own)
