//! How GitHub's API works: its URLs, credentials, requests, responses and pages.

pub(crate) mod api_url;
#[cfg(feature = "app")]
pub(crate) mod app;
pub(crate) mod lag;
pub(crate) mod pages;
pub(crate) mod pool;
pub mod relay;
pub(crate) mod request;
pub(crate) mod response;
pub mod routes;
pub(crate) mod token;
