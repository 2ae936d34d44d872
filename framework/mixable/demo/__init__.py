"""The demonstration: the real service, on a simulated grid."""
