//! A file for each page, with the handlers of its forms beside it.

pub mod account;
pub mod activity;
pub mod agents;
pub mod backup;
mod clients;
pub mod connect;
pub mod consent;
pub mod controls;
mod deposit;
pub mod inbox;
pub mod merchant;
pub mod passes;
pub mod policy;
pub mod recovery;
pub mod request;
pub mod scripts;
pub mod settings;
pub mod start;
pub mod wallets;
pub mod withdraw;
