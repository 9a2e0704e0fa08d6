FROM python:3.13-slim

COPY requirements.txt /source/
RUN pip install --no-cache-dir -r /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source \
    && useradd --system --uid 10001 moorage \
    && install -d -o moorage -m 700 /var/lib/moorage /var/cache/moorage

USER moorage
ENV MOORAGE_HOME=/var/lib/moorage MOORAGE_CACHE=/var/cache/moorage MOORAGE_BIND=0.0.0.0 PYTHONUNBUFFERED=1
VOLUME /var/lib/moorage /var/cache/moorage
# Pages and the API are on 8443. Port 8000 only redirects there, but for MOORAGE_TRUSTED_PROXIES.
EXPOSE 8000 8443 3030
ENTRYPOINT ["moorage"]
CMD ["up"]
