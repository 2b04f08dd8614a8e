//! Transcipher's gRPC protocol, generated from `transcipher/v1/transcipher.proto`.
//!
//! The wire schema is stable. The generated Rust is not: it follows `prost` and `tonic`, and may
//! change in any release. For a stable Rust interface, use `transcipher-client`.

/// The package `transcipher.v1`. Its messages gain fields over time, so build them with
/// `..Default::default()`.
#[allow(missing_docs, clippy::all)]
pub mod v1 {
    tonic::include_proto!("transcipher.v1");
}

/// The schema, encoded for gRPC reflection.
pub const FILE_DESCRIPTOR_SET: &[u8] = tonic::include_file_descriptor_set!("descriptor");
