//! The form that a browser gets with a 401, and the cookie that it earns.

use crate::guard::Guard;
use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use std::sync::Arc;

pub const PATH: &str = "/login";

#[derive(Template)]
#[template(path = "login.html")]
struct LoginPage {
    refused: bool,
}

#[derive(Deserialize)]
pub struct Login {
    token: String,
}

pub fn form(refused: bool) -> Response {
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        super::html::render(&LoginPage { refused }),
    )
        .into_response()
}

pub async fn submit(
    State(guard): State<Arc<Guard>>,
    headers: HeaderMap,
    Form(login): Form<Login>,
) -> Response {
    match guard
        .tokens
        .sign_in(&login.token, super::is_https(&headers))
    {
        Some(cookie) => ([(header::SET_COOKIE, cookie)], Redirect::to("/")).into_response(),
        None => form(true),
    }
}
