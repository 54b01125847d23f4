//! The CPU backend of ndkeel.
