//! OAuth's machine endpoints. The authorization endpoint is a page, so it is in the app.

use axum::{
    Form, Json, Router,
    extract::{
        State,
        rejection::{FormRejection, JsonRejection},
    },
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use headers::{Authorization, HeaderMapExt, authorization::Basic};
use purser_domain::ids::ClientId;
use purser_gateway::{
    PublicUrl, Visitor,
    oauth::{CodeGrant, OAuthError, SCOPE, client_id},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::cors::CorsLayer;

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];

pub fn router(visitor: Visitor) -> Router {
    Router::new()
        .route(RESOURCE_METADATA, get(resource_metadata))
        .route(&format!("{RESOURCE_METADATA}/mcp"), get(resource_metadata))
        .route("/.well-known/oauth-authorization-server", get(server_metadata))
        .route("/oauth/register", post(register))
        .route("/oauth/token", post(token))
        .route("/oauth/revoke", post(revoke))
        // None of these uses a cookie, and clients that run in a browser need them.
        .route_layer(CorsLayer::permissive())
        .with_state(visitor)
}

/// The 401 that tells a client where to begin (RFC 9728).
pub fn challenge(url: &PublicUrl, sent_token: bool) -> Response {
    let error = if sent_token { r#"error="invalid_token", "# } else { "" };
    let challenge =
        format!(r#"Bearer {error}resource_metadata="{url}{RESOURCE_METADATA}/mcp", scope="{SCOPE}""#);
    let description =
        if sent_token { "The token is unknown, expired or revoked." } else { "A bearer token is required." };
    let body = json!({ "error": "invalid_token", "error_description": description });
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)], Json(body)).into_response()
}

struct Refusal(OAuthError);

impl<E: Into<OAuthError>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, code) = match &self.0 {
            OAuthError::Protocol(code, _) => (StatusCode::BAD_REQUEST, *code),
            OAuthError::Gateway(_) => (StatusCode::SERVICE_UNAVAILABLE, "temporarily_unavailable"),
        };
        (status, Json(json!({ "error": code, "error_description": self.0.to_string() }))).into_response()
    }
}

async fn resource_metadata(State(visitor): State<Visitor>) -> Json<Value> {
    let url = &visitor.settings().public_url;
    Json(json!({
        "resource": url.mcp(),
        "resource_name": "Purser",
        "authorization_servers": [url.origin()],
        "scopes_supported": [SCOPE],
        "bearer_methods_supported": ["header"],
    }))
}

async fn server_metadata(State(visitor): State<Visitor>) -> Json<Value> {
    let url = &visitor.settings().public_url;
    Json(json!({
        "issuer": url.origin(),
        "authorization_endpoint": format!("{url}/oauth/authorize"),
        "token_endpoint": format!("{url}/oauth/token"),
        "registration_endpoint": format!("{url}/oauth/register"),
        "revocation_endpoint": format!("{url}/oauth/revoke"),
        "scopes_supported": [SCOPE],
        "response_types_supported": ["code"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": visitor.settings().clients.fetches_documents,
    }))
}

#[derive(Deserialize)]
struct Registration {
    client_name: Option<String>,
    #[serde(default)]
    redirect_uris: Vec<String>,
}

async fn register(
    State(visitor): State<Visitor>,
    body: Result<Json<Registration>, JsonRejection>,
) -> Result<Response, Refusal> {
    let Json(registration) =
        body.map_err(|error| OAuthError::new("invalid_client_metadata", error.body_text()))?;
    let client =
        visitor.register_client(registration.client_name.as_deref(), &registration.redirect_uris).await?;
    let registered = json!({
        "client_id": client.id,
        "client_id_issued_at": visitor.now().seconds(),
        "client_name": client.name,
        "redirect_uris": registration.redirect_uris,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
        "scope": SCOPE,
    });
    Ok((StatusCode::CREATED, Json(registered)).into_response())
}

#[derive(Deserialize)]
struct TokenForm {
    grant_type: Option<String>,
    client_id: Option<String>,
    code: Option<String>,
    code_verifier: Option<String>,
    redirect_uri: Option<String>,
    refresh_token: Option<String>,
    token: Option<String>,
    resource: Option<String>,
}

fn required<'a>(name: &str, value: &'a Option<String>) -> Result<&'a str, OAuthError> {
    value.as_deref().ok_or_else(|| OAuthError::new("invalid_request", format!("{name} is required.")))
}

/// Some clients name themselves in a Basic header even when they have no secret.
fn read_form(
    headers: &HeaderMap,
    body: Result<Form<TokenForm>, FormRejection>,
) -> Result<(ClientId, TokenForm), OAuthError> {
    let Form(mut form) = body.map_err(|error| OAuthError::new("invalid_request", error.body_text()))?;
    let in_header = || {
        let name = headers.typed_get::<Authorization<Basic>>()?.username().to_owned();
        url::form_urlencoded::parse(name.as_bytes()).next().map(|(decoded, _)| decoded.into_owned())
    };
    let client = form.client_id.take().or_else(in_header);
    Ok((client_id(required("client_id", &client)?), form))
}

async fn token(
    State(visitor): State<Visitor>,
    headers: HeaderMap,
    body: Result<Form<TokenForm>, FormRejection>,
) -> Result<Json<Value>, Refusal> {
    let (client, form) = read_form(&headers, body)?;
    let resource = form.resource.as_deref();
    let tokens = match required("grant_type", &form.grant_type)? {
        "authorization_code" => {
            let (code, verifier) =
                (required("code", &form.code)?, required("code_verifier", &form.code_verifier)?);
            visitor
                .redeem_code(
                    &client,
                    CodeGrant { code, verifier, redirect_uri: form.redirect_uri.as_deref() },
                    resource,
                )
                .await?
        }
        "refresh_token" => {
            visitor.refresh(&client, required("refresh_token", &form.refresh_token)?, resource).await?
        }
        _ => {
            return Err(OAuthError::new(
                "unsupported_grant_type",
                "Use authorization_code or refresh_token.",
            )
            .into());
        }
    };
    Ok(Json(json!({
        "token_type": "Bearer",
        "access_token": tokens.access.expose(),
        "refresh_token": tokens.refresh.expose(),
        "expires_in": tokens.expires_in.as_secs(),
        "scope": SCOPE,
    })))
}

async fn revoke(
    State(visitor): State<Visitor>,
    headers: HeaderMap,
    body: Result<Form<TokenForm>, FormRejection>,
) -> Result<(), Refusal> {
    let (client, form) = read_form(&headers, body)?;
    Ok(visitor.revoke_token(&client, required("token", &form.token)?).await?)
}
