import marimo

app = marimo.App(width="medium", app_title="Plan a sample size")


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import numpy as np
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    from ctxlab.analysis.power import Assumed, possible, power, units_needed
    from ctxlab.core.design import Arm, Design

    mo.md("""
    # Plan a sample size

    Simulated waves, judged by ctxlab's own rule. For an experiment that already has a file,
    `ctxlab plan` does the same and can use noise that you have measured.
    """)
    return Arm, Assumed, Design, Figure, PercentFormatter, mo, np, possible, power, units_needed


@app.cell(hide_code=True)
def _(mo):
    def _slider(low, high, step, value, label):
        return mo.ui.slider(low, high, step, value, debounce=True, show_value=True, label=label)

    baseline = _slider(0, 95, 5, 35, "The baseline's pass rate, %")
    gain = _slider(5, 80, 5, 30, "The gain worth finding, points")
    conditions = _slider(1, 18, 1, 1, "Conditions compared with the baseline")
    mo.vstack([baseline, gain, conditions])
    return baseline, conditions, gain


@app.cell
def _(Arm, Assumed, Design, baseline, conditions, gain, mo, possible, units_needed):
    design = Design(arms=tuple(Arm(name=str(arm)) for arm in range(conditions.value + 1)))
    effect = gain.value / 100
    noises = {repeats: Assumed(baseline.value / 100, repeats) for repeats in (1, 3)}
    mo.stop(not possible(noises[1], effect), mo.md("That gain would take the score past 100%."))
    needed = {repeats: units_needed(noise, design, effect) for repeats, noise in noises.items()}
    mo.md(f"""
    To say `helped` four times in five takes **{needed[1]:,} independent tasks** with one repeat,
    or **{needed[3]:,}** with three. That is {needed[1]:,} against {needed[3] * 3:,} cells an arm.
    Repeats help only if replies vary between them: at temperature 0, read the first figure.
    """)
    return design, effect, needed, noises


@app.cell
def _(Figure, PercentFormatter, design, effect, mo, needed, noises, np, power):
    sizes = np.unique(np.linspace(4, needed[1] * 1.8, 8).astype(int)).tolist()
    curves = {
        repeats: [power(noise, design, size, effect) for size in sizes]
        for repeats, noise in noises.items()
    }
    _figure = Figure(figsize=(7, 3.5), layout="constrained")
    _axes = _figure.subplots()
    for _repeats, _curve in curves.items():
        _axes.plot(sizes, _curve, "o-", label=f"repeats: {_repeats}")
    _axes.axhline(0.8, color="grey", linestyle=":")
    _axes.set(xlabel="independent tasks", ylabel="chance of “helped”", ylim=(-0.02, 1.02))
    _axes.yaxis.set_major_formatter(PercentFormatter(1))
    _axes.legend()
    mo.output.replace(_figure)
    return (curves,)


if __name__ == "__main__":
    app.run()
