"""Any address, by aiohttp: with TLS, through a proxy, or with a name that needs encoding."""

from collections.abc import Mapping

import aiohttp

from ctxlab.readers.transport import CONNECT_SECONDS, NoConnectionError, Response


class General:
    def __init__(
        self, url: str, headers: Mapping[str, str], timeout: float, proxy: str | None
    ) -> None:
        self._url = url
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=headers,
            timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=proxy,
        )

    async def exchange(self, path: str, body: bytes | None) -> Response:
        method = "GET" if body is None else "POST"
        try:
            async with self._session.request(
                method, self._url + path, data=body, allow_redirects=False
            ) as response:
                return Response(response.status, response.headers, await response.read())
        except aiohttp.ConnectionTimeoutError:
            raise NoConnectionError from None
        except OSError:
            raise
        except aiohttp.ClientError as error:
            raise ConnectionError(str(error) or type(error).__name__) from None

    async def close(self) -> None:
        await self._session.close()
