FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
RUN npm run build && npm ci --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
WORKDIR /app
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY package.json ./
COPY migrations migrations
COPY policies policies
COPY schemas schemas
# COPY keeps the checkout's modes, which may shut out everyone but root.
RUN chmod -R a+rX package.json migrations policies schemas \
  && chmod +x dist/cli/main.js \
  && ln -s /app/dist/cli/main.js /usr/local/bin/countersign \
  && install -d -o node -g node -m 700 /data
ENV NODE_ENV=production COUNTERSIGN_HOST=0.0.0.0 COUNTERSIGN_DATA_DIR=/data
# The image's own user, node. A number lets Kubernetes check runAsNonRoot.
USER 1000:1000
VOLUME /data
EXPOSE 6381 6380
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["countersign", "ready"]
ENTRYPOINT ["countersign"]
CMD ["serve"]
