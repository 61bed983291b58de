//! Which installation of an App is meant, and the request that leads toward its token.

use std::fmt;

use http::Method;
use serde_json::Value;

#[derive(Debug)]
pub(super) enum Installation {
    Id(u64),
    /// It has yet to be looked up, on an organisation of this name.
    OfOrganisation(String),
    /// No organisation has it, so a user of this name is next.
    OfUser(String),
}

impl Installation {
    pub(super) fn id(&self) -> Option<u64> {
        match self {
            Self::Id(id) => Some(*id),
            _ => None,
        }
    }

    pub(super) fn request(&self) -> (Method, String) {
        match self {
            Self::Id(id) => (
                Method::POST,
                format!("/app/installations/{id}/access_tokens"),
            ),
            Self::OfOrganisation(name) => (Method::GET, format!("/orgs/{name}/installation")),
            Self::OfUser(name) => (Method::GET, format!("/users/{name}/installation")),
        }
    }

    /// Takes an answer, and returns whether it has brought a look-up further.
    pub(super) fn looked_up(&mut self, status: u16, body: &Value) -> bool {
        let (next, has_advanced) = match (&*self, status, body["id"].as_u64()) {
            (Self::Id(_), ..) => return false,
            (_, 200, Some(id)) => (Self::Id(id), true),
            (Self::OfOrganisation(name), 404, _) => (Self::OfUser(name.clone()), true),
            (Self::OfUser(name), 404, _) => (Self::OfOrganisation(name.clone()), false),
            _ => return false,
        };
        *self = next;
        has_advanced
    }

    /// Which of the id, the key and the installation a refusal puts the fault on.
    pub(super) fn fault(&self, status: u16, body: &Value) -> &'static str {
        match (status, self) {
            _ if body["message"] == "Integration not found" => "no App has this id",
            // GitHub gives one answer for a key of another App, and for the id of another App.
            (401, _) => "the key is not this App's; check the App's id and key",
            (_, Self::Id(_)) => "check that the installation exists and is not suspended",
            (404, _) => "the App is not installed on this owner",
            _ => "its installation could not be looked up",
        }
    }
}

impl fmt::Display for Installation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "installation {id}"),
            Self::OfOrganisation(name) | Self::OfUser(name) => f.write_str(name),
        }
    }
}
