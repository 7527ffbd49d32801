"""The executor carries out commands. It emits events and returns reports, and never prints.

Its folders import only downwards: commands, whole_run, release, actions, observe, context.
"""
