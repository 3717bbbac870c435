"""Optional programs of other projects. What they report is a lead, never an answer.

A module here defines `PROGRAM`, `Params`, `arguments(params)`, and `run(output, params)`, which
reads what the program printed. `luduan_workers.sandbox.outside` runs the program.
"""
