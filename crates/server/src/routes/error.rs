//! Errors as HTTP replies, in a shape that OpenAI's clients understand too.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use video_mcp_core::{Code::*, Error};

pub struct HttpError(pub Error);

impl From<Error> for HttpError {
    fn from(cause: Error) -> Self {
        Self(cause)
    }
}

impl HttpError {
    pub fn status(&self) -> StatusCode {
        match self.0.code {
            InvalidArgument | InvalidUrl | InvalidMedia | InvalidCaptions | NoAudio | NoVideo
            | TooLong => StatusCode::BAD_REQUEST,
            Unauthorized => StatusCode::UNAUTHORIZED,
            Forbidden | PathNotAllowed => StatusCode::FORBIDDEN,
            NotFound | SourceGone | ModelMissing => StatusCode::NOT_FOUND,
            InUse | NotReady | SourceChanged | Cancelled => StatusCode::CONFLICT,
            LimitExceeded => StatusCode::PAYLOAD_TOO_LARGE,
            PrivateVideo | AgeRestricted | MembersOnly | GeoBlocked | LiveStream
            | VideoUnavailable => StatusCode::UNPROCESSABLE_ENTITY,
            Busy | RateLimited => StatusCode::TOO_MANY_REQUESTS,
            BotCheck | CaptionsUnavailable | DownloadFailed => StatusCode::BAD_GATEWAY,
            ToolMissing | OutOfMemory => StatusCode::SERVICE_UNAVAILABLE,
            Timeout => StatusCode::GATEWAY_TIMEOUT,
            DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            InferenceFailed | Internal => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        let status = self.status();
        let kind = if status.is_server_error() {
            "server_error"
        } else {
            "invalid_request_error"
        };
        let Error { code, message, .. } = self.0;
        let error = json!({"code": code, "message": message, "type": kind, "param": null});
        let body = Json(json!({ "error": error }));
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, body).into_response()
    }
}
