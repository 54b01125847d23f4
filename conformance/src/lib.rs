//! Checks an ndkeel backend against the CPU, and times it.
