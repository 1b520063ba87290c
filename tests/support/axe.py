"""axe-core's accessibility rules, run on a part of a page."""

from pathlib import Path

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"


def violations(locator):
    """A line for each element in `locator` that breaks a rule of WCAG 2.2 AA or a best practice."""
    if not locator.evaluate("() => 'axe' in window"):
        locator.evaluate("(_, source) => { (0, eval)(source); }", AXE.read_text())
    found = locator.evaluate(
        """async (element) => {
            const rules = { "target-size": { enabled: true } };
            return (await axe.run(element, { rules, resultTypes: ["violations"] })).violations;
        }"""
    )
    return [
        f"{rule['id']}: {node['html'][:160]} {node['failureSummary']}"
        for rule in found
        for node in rule["nodes"]
    ]
