"""A language model as planner. It proposes; the case machine decides, and its text is no fact."""
