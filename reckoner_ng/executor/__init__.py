"""The executor carries out commands. It emits events and returns reports, and never prints.

Its folders import only downwards: commands, release, actions, observe, context.
"""
