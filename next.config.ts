import type { NextConfig } from "next";

// The page is prerendered, so it can carry no nonce. The build puts the hashes of its inline scripts in this place.
export const SCRIPT_HASHES = "'inline-script-hashes'";

const POLICY = [
  "default-src 'none'",
  `script-src 'self' ${SCRIPT_HASHES}`,
  // Radix adds a style element while a dialog is open.
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self'",
  "font-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];

const config: NextConfig = {
  output: "standalone",
  outputFileTracingRoot: process.cwd(),
  outputFileTracingExcludes: { "*": ["**/node_modules/@img/**", "**/node_modules/sharp/**"] },
  // The same sources then give the same files, so building again does not break a running supervisor.
  generateBuildId: () => "ui",
  images: { unoptimized: true },
  // Compression would hold back the event stream, and gains nothing on loopback.
  compress: false,
  poweredByHeader: false,
  agentRules: false,
  // `tsc` checks the types. Next leaves alone a tsconfig that extends another.
  typescript: { ignoreBuildErrors: true, tsconfigPath: "app/tsconfig.json" },
  experimental: {
    agentUpgrade: false,
    isrFlushToDisk: false,
    preloadEntriesOnStart: false,
    turbopackSourceMaps: false,
  },
  headers: async () => [
    {
      source: "/:path*",
      headers: [
        { key: "Content-Security-Policy", value: POLICY.join("; ") },
        { key: "Referrer-Policy", value: "no-referrer" },
        { key: "X-Content-Type-Options", value: "nosniff" },
        { key: "Cross-Origin-Opener-Policy", value: "same-origin" },
      ],
    },
  ],
};

export default config;
