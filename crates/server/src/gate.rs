//! The one check that every request passes: its token, `Host` and `Origin`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use basketry::Result;

use crate::error::HttpError;

const SECURITY_HEADERS: [(HeaderName, &str); 6] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // The address has the token. `no-referrer` would also blank the `Origin` of the app's own requests.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

pub struct Gate {
    token: String,
    bound_ip: IpAddr,
    host_name: Option<String>,
}

impl Gate {
    pub fn new(bound_ip: IpAddr, host_name: Option<String>) -> Result<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| std::io::Error::other(error.to_string()))?;
        Ok(Self { token: format!("{:032x}", u128::from_le_bytes(bytes)), bound_ip, host_name })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A page that rebinds its own DNS name to this address sends that name, so only known names are accepted. The port
    /// is not checked, since a container or a tunnel maps it.
    fn is_allowed_host(&self, host: &str) -> bool {
        let Some(authority) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else {
            return false;
        };
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(ip) => ip.is_loopback() || !self.bound_ip.is_loopback(),
            Err(_) => ["localhost"]
                .into_iter()
                .chain(self.host_name.as_deref())
                .any(|name| name.eq_ignore_ascii_case(authority.host())),
        }
    }

    fn find_violation(&self, request: &Request) -> Option<&'static str> {
        let host =
            request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let is_own_origin =
            |origin: &HeaderValue| origin.as_bytes().strip_prefix(b"http://") == Some(host.as_bytes());
        let token =
            request.uri().query().unwrap_or_default().split('&').find_map(|pair| pair.strip_prefix("token="));
        match () {
            () if !self.is_allowed_host(host) => Some("the Host header does not name this server"),
            () if !request.headers().get_all(header::ORIGIN).iter().all(is_own_origin) => {
                Some("the Origin header is that of another site")
            }
            () if !constant_time_eq::constant_time_eq(
                token.unwrap_or_default().as_bytes(),
                self.token.as_bytes(),
            ) =>
            {
                Some("the token is missing or wrong: open the address that basketry printed when it started")
            }
            () => None,
        }
    }
}

pub async fn check_request(State(gate): State<Arc<Gate>>, request: Request, next: Next) -> Response {
    let mut response = match gate.find_violation(&request) {
        Some(message) => HttpError::new(StatusCode::FORBIDDEN, message).into_response(),
        None => next.run(request).await,
    };
    response
        .headers_mut()
        .extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
