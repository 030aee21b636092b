import marimo

app = marimo.App(width="medium", app_title="Explore a wave")


@app.cell(hide_code=True)
def _():
    import marimo as mo
    import pandas as pd

    import ctxlab
    from ctxlab.errors import CtxlabError

    mo.md("""
    # Explore a wave

    Read-only SQL over the store in `$CTXLAB_DATA`, else `./data/ctxlab`. Edit any query; it is
    safe while a wave runs.
    """)
    return CtxlabError, ctxlab, mo, pd


@app.cell(hide_code=True)
def _(CtxlabError, ctxlab, mo):
    try:
        waves = ctxlab.sql("SELECT wave_id, name FROM waves ORDER BY started_at DESC")
    except CtxlabError as error:
        mo.stop(True, mo.plain_text(str(error)))
    mo.stop(waves.empty, mo.md("This store has no wave yet. Run `ctxlab demo`."))
    _labels = {f"{name} ({wave_id})": wave_id for wave_id, name in waves.to_numpy()}
    wave = mo.ui.dropdown(_labels, value=next(iter(_labels)), allow_select_none=False, label="Wave")
    mo.output.replace(wave)
    return (wave,)


@app.cell
def _(ctxlab, wave):
    def query(select):
        """In `select`, `wave` stands for the chosen wave's cells."""
        chosen = wave.value.replace("'", "''")
        return ctxlab.sql(f"WITH wave AS (FROM cells WHERE wave_id = '{chosen}') {select}")

    return (query,)


@app.cell
def _(ctxlab, mo, pd, wave):
    verdicts = pd.DataFrame(
        ctxlab.report(wave.value)["comparisons"],
        columns=["reader", "baseline", "condition", "verdict", "difference", "interval", "p"],
    )
    mo.vstack([mo.md("## The verdicts"), verdicts])
    return (verdicts,)


@app.cell
def _(mo, query):
    statuses = query("""
        SELECT reader, condition, status, proof, count(*) AS cells,
            round(avg(input_tokens)) AS tokens_in, round(avg(output_tokens)) AS tokens_out
        FROM wave GROUP BY ALL ORDER BY ALL
    """)
    mo.vstack([mo.md("## Did every cell arrive, and what did one spend?"), statuses])
    return (statuses,)


@app.cell
def _(mo, query):
    movers = query("""
        SELECT reader, task, min(score) AS lowest, max(score) AS highest,
            list(condition ORDER BY condition) FILTER (score = top) AS best
        FROM (
            SELECT reader, task, condition, avg(score) AS score,
                max(avg(score)) OVER (PARTITION BY reader, task) AS top
            FROM wave GROUP BY reader, task, condition
        )
        GROUP BY reader, task HAVING highest > lowest
        ORDER BY highest - lowest DESC, reader, task LIMIT 500
    """)
    picked = mo.ui.table(movers, selection="single", initial_selection=[0] if len(movers) else None)
    _about = """
    ## Which tasks moved?

    Pick one to read its replies. These were chosen by their result, so a pattern among them is a
    question for the next wave and not a finding.
    """
    mo.vstack([mo.md(_about), picked])
    return movers, picked


@app.cell
def _(mo, picked, query):
    mo.stop(picked.value.empty)
    _reader, _task = (picked.value[name].iloc[0].replace("'", "''") for name in ("reader", "task"))
    replies = query(f"""
        SELECT condition, repeat, score, action, reply, cell_id FROM wave
        WHERE reader = '{_reader}' AND task = '{_task}' ORDER BY condition, repeat
    """)
    mo.vstack([replies, mo.md("`ctxlab show CELL_ID` prints the exact bytes that a cell sent.")])
    return (replies,)


if __name__ == "__main__":
    app.run()
