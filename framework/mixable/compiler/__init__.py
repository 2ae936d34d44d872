"""Runs components' kernels as machine code.

In compiled code a component is three pointers: to its table, its state and its notes. The
table holds its kernels' addresses, its constants, and where its fields lie. Calls to a member
go through that table, so each kernel is compiled and cached once, whatever it is combined with.
"""
