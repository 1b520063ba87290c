"""Any recording as an exercise: what to ask about its backward pass, and the usual slips."""
