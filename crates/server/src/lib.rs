//! The faces of the service. They translate, and decide nothing.

mod endpoint;
pub mod guard;
pub mod mcp;
pub mod routes;
pub mod socket;
pub mod tools;

pub use endpoint::{Answer, Call, Endpoint, InProcess};
