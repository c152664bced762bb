"""The list of commands. Each is made when it is first used, so that ``--help`` imports nothing slow."""

from cyclopts import App, Parameter

COMMANDS = {
    "demo": "Analyse three bundled, simulated studies: of beads, boxes and urns.",
    "check": "Show what was understood of a file, and list every problem in it.",
    "analyze": "Fit several models, compare them, check them, and write a report.",
    "fit": "Fit one model to each condition, and write a report.",
    "compare": "Compare saved fits of the same data.",
    "percentiles": "Place new people in the population of a saved fit.",
    "mle": "Fit each participant by maximum likelihood.",
    "likelihood-ratio": "Test a special case of a model against the model.",
    "colour-sensitivity": "Repeat mle on a box study under several colour priors.",
    "observer": "Tabulate and draw the ideal observer's expected losses and actions.",
    "simulate": "Simulate a study, as a valid input file with its true values.",
    "recover": "Find how well a design recovers parameters, and tells models apart.",
    "power": "Find the chance of detecting an effect, by the number of participants and trials.",
    "calibrate": "Test by simulation that a model is sampled correctly.",
}

app = App(
    name="urnbox",
    help="Fit and compare models of the box, beads and urn-ball tasks.",
    default_parameter=Parameter(negative_iterable=(), negative_none=(), json_list=False),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
for position, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"urnbox.cli.commands:{name.replace('-', '_')}", name=name, help=summary, sort_key=position)
