//! The CUDA backend of ndkeel.
