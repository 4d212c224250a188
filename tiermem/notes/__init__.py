"""Notes: the rules, facts, plans and lessons that last, each tied to the turns that bear it out."""
