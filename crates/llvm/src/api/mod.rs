//! The functions of the API, by topic.

mod absent;
pub mod attributes;
mod builder;
mod calls;
mod constants;
mod debug_info;
mod engine;
pub mod errors;
mod expressions;
mod files;
mod functions;
pub mod globals;
mod ignored;
mod instructions;
mod intrinsics;
mod memory;
pub mod metadata;
mod modules;
mod objects;
mod orc;
mod passes;
mod printing;
pub mod target_data;
pub mod targets;
mod types;
mod values;
mod x86_intrinsics;
