"""Graph mode: operations are stored as nodes, and a Session runs them later.

It meets the eager engine at one point: while a Graph is `state.builder`, `apply` hands
it each op instead of running it. So every op and every backward rule works here unchanged.

Read in this order: symbols, graph, session, gradients.
"""
