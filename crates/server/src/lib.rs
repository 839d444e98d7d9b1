//! The local web app: an HTTP server for the page in `assets`, whose queries `basketry-analysis` answers.
//!
//! This crate is a component of the `basketry` command and of the Python package.

#![warn(missing_docs)]

mod error;
mod files;
mod gate;
mod query;
mod routes;
mod session;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;

use basketry::{Error, Result};
use tokio::sync::oneshot;

pub use crate::session::InitialData;
use crate::{gate::Gate, session::Session};

/// The port that is tried first if none is given.
const DEFAULT_PORT: u16 = 8642;

/// How the app is served.
#[derive(Clone, Debug, Default)]
pub struct AppOptions {
    /// The address or name to bind to, instead of 127.0.0.1.
    pub host: Option<String>,
    /// The port, or 0 for a free one. By default, a free one is used only if 8642 is taken.
    pub port: Option<u16>,
    /// The number of threads of each query, or `None` for one per core.
    pub thread_count: Option<usize>,
}

/// A running app. Dropping it stops the server and removes the uploads.
pub struct App {
    url: String,
    session: Arc<Session>,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

fn bind_listener(options: &AppOptions) -> Result<TcpListener> {
    let (host, port) = (options.host.as_deref().unwrap_or("127.0.0.1"), options.port.unwrap_or(DEFAULT_PORT));
    let listener = TcpListener::bind((host, port));
    let listener =
        if options.port.is_none() { listener.or_else(|_| TcpListener::bind((host, 0))) } else { listener };
    listener.map_err(|error| {
        Error::from(error).with_context(format_args!("cannot listen on {host}, port {port}"))
    })
}

impl App {
    /// Starts serving `data` on a thread of its own.
    pub fn start(data: InitialData, options: &AppOptions) -> Result<Self> {
        let (session, listener) =
            (Arc::new(Session::new(data, options.thread_count)?), bind_listener(options)?);
        let address = listener.local_addr()?;
        let gate = Gate::new(address.ip(), options.host.clone())?;
        let ip = if address.ip().is_unspecified() { IpAddr::V4(Ipv4Addr::LOCALHOST) } else { address.ip() };
        let url = format!("http://{}/?token={}", SocketAddr::new(ip, address.port()), gate.token());

        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
        // Without this, the last part of a streamed response can wait 40 ms for an acknowledgement.
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        runtime.spawn(axum::serve(listener, routes::build_router(session.clone(), gate)).into_future());
        let (stop_sender, stop_receiver) = oneshot::channel();
        let thread = std::thread::Builder::new().spawn(move || {
            _ = runtime.block_on(stop_receiver);
            // Dropping the connections cancels their queries, which need not be waited for.
            runtime.shutdown_timeout(std::time::Duration::from_millis(500));
        })?;
        Ok(Self { url, session, server: Some((stop_sender, thread)) })
    }

    /// The address of the app, with its token.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Opens the app in the default browser.
    pub fn open_browser(&self) -> std::io::Result<()> {
        open::that_detached(&self.url)
    }
}

impl Drop for App {
    fn drop(&mut self) {
        if let Some((stop_sender, thread)) = self.server.take() {
            drop(stop_sender);
            _ = thread.join();
        }
        self.session.files.remove_directory();
    }
}
