//! The form that a browser gets with a 401, and the cookie that it earns.

use crate::guard::{Guard, LOGIN_PATH};
use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use std::sync::Arc;

pub const PATH: &str = LOGIN_PATH;

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage {
    refused: bool,
}

#[derive(Deserialize)]
pub struct Login {
    token: String,
}

/// The form, for a browser that has not tried a token yet.
pub fn form() -> Response {
    challenge(LoginPage { refused: false })
}

fn challenge(page: LoginPage) -> Response {
    let scheme = [(header::WWW_AUTHENTICATE, "Bearer")];
    (StatusCode::UNAUTHORIZED, scheme, super::html::render(&page)).into_response()
}

pub async fn submit(
    State(guard): State<Arc<Guard>>,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Response {
    let is_https = super::is_https(&headers);
    match guard.tokens.sign_in(&login.token, is_https) {
        Some(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response(),
        None => challenge(LoginPage { refused: true }),
    }
}
