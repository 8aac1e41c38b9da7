"""A study's report, drawn from its summary (the content of results.json).

A section is a function from the summary to a list of blocks, named in `_SECTIONS`. An empty one is left out.
"""

from confide.report.page import Page, Section
from confide.report.study import models, scores, verdict
from confide.report.study.verdict import Summary, study_text

__all__ = ["study_page", "study_text"]

_SECTIONS = {
    "Verdict": verdict.verdict,
    "Leaderboard": models.leaderboard,
    "Families": models.families,
    "Tuning": models.tuning,
    "Score against time": models.score_against_time,
    "Confusion matrix": scores.confusion,
    "Classes": scores.classes,
    "Each class against the rest": scores.per_class,
    "Curves": scores.curves,
    "Features": scores.features,
    "Feedback": verdict.feedback,
    "Settings": verdict.settings,
}


def study_page(summary: Summary) -> Page:
    data = summary["data"]
    subtitle = (
        f"{data['training_rows'] + data['test_rows']:,} rows · {data['features']:,} features · "
        f"{len(data['classes']):,} classes of “{data['label']}” · {len(summary['leaderboard'])} models"
    )
    sections = [Section(title, blocks) for title, draw in _SECTIONS.items() if (blocks := draw(summary))]
    return Page(f"The best model for {data['name']}", subtitle, sections, kicker="confide study")
